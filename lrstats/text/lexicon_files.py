"""Reading word lists and LIWC-style dictionaries."""

import os
import re
from pathlib import Path

from lrstats.core.errors import DataError, counted, listing
from lrstats.results.notes import Caution, announce

Line = tuple[int, str]

_COMMENT = re.compile(r";(?![-)(])|#(\s|#|$)")
_SEVERAL_FIELDS = re.compile(r"\t|\w\*?[,;] *[-\w]")
_CELL = re.compile(r'"[^"]+"[,;]*|.*[\w*][,;]+')
_SCORE = re.compile(r" [-+]?\d*\.?\d+$")
# LIWC's rules that depend on neighbouring words: "like (02 134)125/464", "kind <of>131/125" and "(i) like 31".
_CONDITION = re.compile(r"^\(\w[^()]*\) +\w|\w \(\w+\)\s|\s[(<][\w ]+[)>]\d")


def read_lexicon(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """Read a word list, with an entry on each line, or a LIWC-style dictionary.

    Parameters
    ----------
    path : path
        A UTF-8 file. It is a dictionary if its first line is `%`.

    Returns
    -------
    dict
        The entries of each category. A word list is one category, named after the file.
    """
    file = Path(path).expanduser()
    try:
        content = file.read_text("utf-8-sig")
    except UnicodeError:
        raise DataError(f"{path} is not UTF-8. Save it again with that encoding.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise DataError(f"Cannot read the lexicon {path}: {reason}. Give a file's path, or a list of words.") from None
    if "\0" in content:
        raise DataError(f"{path} is not UTF-8 text. Save it again with that encoding.")
    lines = [(number, line.strip()) for number, line in enumerate(content.split("\n"), 1) if line.strip()]
    rules = [position for position, (_, line) in enumerate(lines) if line == "%"]
    if rules[:1] != [0] and file.suffix.lower() != ".dic":
        return {file.stem: _word_list(lines, file.name)}
    if len(rules) < 2 or rules[0] != 0:
        raise DataError(f"{file.name} must start with its categories between two lines that hold only %.")
    return _dictionary(_categories(lines[1 : rules[1]], file.name), lines[rules[1] + 1 :], file.name)


def _word_list(lines: list[Line], name: str) -> list[str]:
    lines = [(number, line) for number, line in lines if not _COMMENT.match(line)]
    # Spreadsheets and R quote a lone column, or end each line with the separator.
    if all(_CELL.fullmatch(line) for _, line in lines):
        lines = [(number, line.rstrip(",;").strip('"')) for number, line in lines]
    scored = len(lines) > 2 and all(_SCORE.search(line) for _, line in lines[1:])  # The first may be a header.
    for number, line in lines:
        if _SEVERAL_FIELDS.search(line) or (scored and _SCORE.search(line)):
            raise DataError(
                f"Line {number} of {name} has several fields: {line[:40]!r}. A word list has one entry on each line. "
                "For a table, read it with lr.read and pass the column of words."
            )
    if not lines:
        raise DataError(f"{name} holds no words. A word list has one entry on each line.")
    return [line for _, line in lines]


def _categories(lines: list[Line], name: str) -> dict[str, str]:
    categories: dict[str, str] = {}
    names: set[str] = set()
    for number, line in lines:
        code, *rest = line.split(maxsplit=1)
        # LIWC follows a short name with a long one in brackets.
        category = rest[0].partition("(")[0].strip() if rest else ""
        if not code.isdecimal() or not category:
            raise DataError(f"Line {number} of {name} is {line[:40]!r}. A category is a number and then a name.")
        if code.lstrip("0") in categories or category in names:
            raise DataError(f"Line {number} of {name} repeats a category's number or name. Give each its own.")
        categories[code.lstrip("0")] = category
        names.add(category)
    return categories


def _dictionary(categories: dict[str, str], lines: list[Line], name: str) -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {category: [] for category in categories.values()}
    conditional = []
    for number, line in lines:
        if _CONDITION.search(line):
            conditional.append(number)
            continue
        entry, codes = _entry_and_codes(line)
        if not codes:
            raise DataError(
                f"Line {number} of {name} is {line[:40]!r}. Follow each entry with its categories' numbers."
            )
        for code in codes:
            if not code.isdecimal() or code.lstrip("0") not in categories:
                raise DataError(
                    f"Line {number} of {name} uses the category {code[:40]!r}. Declare its number at the top."
                )
            entries[categories[code.lstrip("0")]].append(entry)
    if not any(entries.values()):
        raise DataError(f"{name} holds no entries. List them after the second %, each with its categories' numbers.")
    if conditional:
        rules = counted(len(conditional), "entry that depends", "entries that depend")
        announce([Caution(f"Left out of {name}: {rules} on neighbouring words (line {listing(conditional)}).")])
    return {category: words for category, words in entries.items() if words}


def _entry_and_codes(line: str) -> tuple[str, list[str]]:
    if "\t" in line:
        entry, _, codes = line.partition("\t")
        return entry.strip(), codes.split()
    fields = line.split()
    words = len(fields)
    while words > 1 and fields[words - 1].isdecimal():
        words -= 1
    return " ".join(fields[:words]), fields[words:]
