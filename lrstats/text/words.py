"""What counts as a word."""

import unicodedata

import regex

from lrstats.core.errors import DataError

# Scripts written without spaces. Line_Break=SA is Thai, Lao, Khmer, Burmese and their relatives.
_UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}ー]&&[\p{L}\p{Nl}]]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_IN_WORD = rf"[{_LETTER}\p{{M}}]"
_RUN = rf"{_LETTER}{_IN_WORD}*"
_PICTURE = r"[\p{Extended_Pictographic}--[©®]][\p{Emoji_Modifier}\U000e0020-\U000e007f]*"
# Persian and Indic spelling put zero-width joiners inside words.
WORD = (
    rf"{_UNSPACED}\p{{M}}*|{_RUN}(?:['\u200c\u200d]{_RUN})*"
    rf"|\p{{Regional_Indicator}}{{2}}|{_PICTURE}(?:\u200d{_PICTURE})*"
)

NOT_INSIDE_WORD = rf"(?!(?<={_IN_WORD}){_IN_WORD})"

WORD_PATTERN = regex.compile(WORD, regex.V1)
WORD_OR_NEWLINE = regex.compile(rf"\n|{WORD}", regex.V1)
UNSPACED_PATTERN = regex.compile(_UNSPACED, regex.V1)

_APOSTROPHES = regex.compile("[’‘ʼ´`＇]")
# Soft hyphens, direction marks, variation selectors and byte-order marks change no word.
_INVISIBLE = regex.compile("[\u00ad\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufe00-\ufe0f\ufeff]")
# NFKC spells these with letters or digits, which would join the word before them.
_SPELLED_SIGNS = regex.compile("[™℠№¼-¾⅐-⅞]")


def normalize(text: str, lowercase: bool = True) -> str:
    """One spelling for what readers see as the same: accents, ligatures, wide letters, apostrophes and case."""
    if text.isascii():
        text = text.replace("`", "'")
        return text.lower() if lowercase else text
    text = _SPELLED_SIGNS.sub(" ", _APOSTROPHES.sub("'", _INVISIBLE.sub("", text)))
    text = unicodedata.normalize("NFKC", text)
    # Turkish İ lowers to an i with a second dot.
    return unicodedata.normalize("NFC", text.lower().replace("i\u0307", "i")) if lowercase else text


def tokenize(text: str, *, lowercase: bool = True) -> list[str]:
    """The words of one text, as every function of `lrstats.text` sees them.

    Parameters
    ----------
    text : str
    lowercase : bool
        Whether "The" and "the" are one word.

    Returns
    -------
    list of str
        Runs of letters, digits and combining marks, with any apostrophes inside them; emoji; and single characters
        of scripts that are written without spaces.
    """
    if not isinstance(text, str):
        raise DataError(f"text is a {type(text).__name__}. Give one string; for a column, use lr.text.document_terms.")
    return WORD_PATTERN.findall(normalize(text, lowercase))
