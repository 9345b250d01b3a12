"""Decode text so that a bad byte stops only the variable that holds it."""

import codecs
from collections.abc import Iterable
from functools import lru_cache

# A noncharacter, which no real text holds, stands in for bytes that do not decode.
UNDECODED = "\ufdd0"
MARK = "surveytao-mark"
codecs.register_error(MARK, lambda error: (UNDECODED, getattr(error, "end", 0)))

_SHORTEST_LABEL_LIMIT = 60


@lru_cache(2**10)  # most value labels recur throughout a file
def decode(raw: bytes, encoding: str) -> str:
    """A name, label or cell of a binary file, which ends at a NUL or is padded with blanks."""
    raw = raw.partition(b"\0")[0].strip()
    text = raw.decode(encoding, MARK)
    # SPSS and Stata cut text at a number of bytes, even within a character.
    if text.endswith(UNDECODED) and (len(raw) >= _SHORTEST_LABEL_LIMIT or not text[:-1].isascii()):
        return codecs.getincrementaldecoder(encoding)(MARK).decode(raw)
    return text


def assumed_encoding(labels: Iterable[bytes]) -> str:
    """Old files do not name their encoding, and by convention it is Windows-1252.

    If any label refutes that, the others may be garbled too, so only ASCII can be trusted.
    """
    return "ascii" if UNDECODED in b"".join(labels).decode("cp1252", MARK) else "cp1252"


def shown(text: str) -> str:
    return text.replace(UNDECODED, "\ufffd")


def encoding_advice(encoding: str) -> str:
    if encoding == "ascii":
        return (
            "is in an unknown encoding. Set the survey's encoding: try utf-8, which is refused if "
            "it is wrong, and then latin1 or the code page of the survey's language."
        )
    return f"is not {encoding}. Set the survey's encoding, such as latin1, windows-1252 or utf-8."
