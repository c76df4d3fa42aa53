"""Paragraphs and grids as files: text, Markdown, HTML, LaTeX, Word and CSV."""

import os
from collections.abc import Iterable
from pathlib import Path

from lrstats.core.errors import DataError, listing
from lrstats.core.files import write_atomically
from lrstats.report.formats.latex import to_latex
from lrstats.report.formats.page import to_page
from lrstats.report.formats.spreadsheet import to_csv
from lrstats.report.formats.word import to_docx
from lrstats.results.grid import Block
from lrstats.results.markdown import to_markdown
from lrstats.results.plain import to_text

__all__ = ["save", "to_csv", "to_docx", "to_latex", "to_page"]

_RENDERERS = {".txt": to_text, ".md": to_markdown, ".html": to_page, ".tex": to_latex, ".docx": to_docx, ".csv": to_csv}


def save(blocks: Iterable[Block], path: str | os.PathLike[str]) -> None:
    """Write in the format that the extension names. A failure leaves any old file whole."""
    extension = Path(path).suffix.lower()
    if extension not in _RENDERERS:
        raise DataError(f"Cannot tell the format of {path}. End its name in {listing(_RENDERERS, last='or')}.")
    content = _RENDERERS[extension](blocks)
    if isinstance(content, str):
        # Without a byte-order mark, Excel takes a CSV to be in the machine's own code page.
        content = "\ufeff" * (extension == ".csv" and not content.isascii()) + content.removesuffix("\n") + "\n"
    write_atomically(path, content)  # type: ignore[arg-type]
