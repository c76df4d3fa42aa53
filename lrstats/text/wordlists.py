"""Closed classes of English words."""

_NEGATED_VERBS = "ai are ca could dare did does do had has have is might must need ought sha should was were wo would"

NEGATION = (
    *("no", "not", "never", "none", "nobody", "nothing", "nowhere", "neither", "nor", "cannot"),
    "n't",  # Treebanks and their tokenizers write "does n't".
    # People often leave the apostrophe out.
    *(f"{verb}{ending}" for verb in _NEGATED_VERBS.split() for ending in ("n't", "nt")),
)
FIRST_PERSON = (
    *("i", "me", "my", "mine", "myself", "i'm", "i've", "i'd", "i'll"),
    *("we", "us", "our", "ours", "ourselves", "we're", "we've", "we'd", "we'll", "let's"),
)
SECOND_PERSON = ("you", "your", "yours", "yourself", "yourselves", "you're", "you've", "you'd", "you'll", "y'all")
