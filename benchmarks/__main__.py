"""`python -m benchmarks [NAME...]` runs the jobs whose module or name holds one of the words, or all of them."""

import importlib
import pkgutil
import sys
import warnings

from benchmarks import jobs
from benchmarks.harness import JOBS, best_time


def seconds(time: float) -> str:
    return f"{time:.3g} s" if time >= 1 else f"{time * 1000:.3g} ms"


def main(words: list[str]) -> int:
    warnings.simplefilter("ignore")
    for module in pkgutil.iter_modules(jobs.__path__):
        importlib.import_module(f"{jobs.__name__}.{module.name}")
    print("| Job | lrstats | Peer | Peer's time | Ratio | Goal |\n|---|--:|---|--:|--:|--:|")
    missed = []
    for name, build in JOBS.items():
        if words and not any(word in f"{build.__module__.rpartition('.')[2]}.{name}" for word in words):
            continue
        race = build()
        ours, our_result = best_time(race.ours)
        peer, peer_result = best_time(race.peer)
        race.agree(our_result, peer_result)
        peer *= race.peer_scale
        cells = [
            f"`{name}`",
            seconds(ours),
            race.peer_name,
            seconds(peer),
            f"{peer / ours:,.1f}×",
            f"{race.reach:.3g}×",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
        if peer / ours < race.reach:
            missed.append(name)
    if missed:
        print("\nShort of the goal:", ", ".join(missed))
    return bool(missed)


sys.exit(main(sys.argv[1:]))
