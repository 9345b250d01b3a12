"""Reduce words to stems, so that a search for one form finds the others.

A file does not say what language its labels are in, so one light set of rules serves them all.
"""

import re
from functools import lru_cache

from surveytao.tables.lexicon import words

# Applied in turn. Each look-behind is the shortest stem that its rule may leave.
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<=\w\w[^\Wsu])s$", ""),
        (r"(?<=\w{3})ally$", "al"),
        (r"(?<=\w{4})iage$", "i"),
        (r"(?<=\w{5})(i[sz](ation|ed?|ing)|at(ion|ed?|ing)|acione?|acao|ione?|ious|ant|ment)$", ""),
        (r"(?<=\w{5})(ity|itie|idade?|ite|itat|ism|ismo|ung|ungen)$", ""),
        (r"(?<=\w{3})(ing|(?<!e)ed|e)$|(?<=\w{3}[^\Wi])[ao]$", ""),
        (r"(?<=\w[^\Waeou])y$", "i"),
        (r"(?<=\w\w)([bglmnprt])\1$", r"\1"),
        # Russian endings, then Arabic articles and plurals.
        (r"(?<=\w{3})(ами|ями|ого|его|ому|ыми|ими|ов|ев|[аяоеиы][мх]|[аеиоуыьюя]{1,2})$", ""),  # noqa: RUF001
        (r"^(وال|بال|لل|ال)(?=\w{3})|(?<=\w{3})(ات|ون|يين|ين|يه|ه|ي)$", ""),  # noqa: RUF001
    ]
]


@lru_cache(2**17)
def _stem(word: str) -> str:
    if word == "news" or any(map(str.isdigit, word)):  # q10a is not a form of q10
        return word
    for pattern, replacement in _RULES:
        word = pattern.sub(replacement, word)
    return word


@lru_cache(2**16)
def stems(text: str) -> str:
    """The stems of a text's words, with a space between them."""
    return " ".join(map(_stem, words(text)))
