"""`python -m analyses [FOLDER]` writes every analysis's report."""

import sys
from importlib import import_module
from pathlib import Path

from analyses import NAMES

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "build/analyses")
folder.mkdir(parents=True, exist_ok=True)
for name in NAMES:
    print(f"{folder / name}.html\n{import_module(f'analyses.{name}').publish(folder)}\n")
