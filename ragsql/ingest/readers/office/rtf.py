"""RTF: hidden text, powers and text boxes."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(rb"(?s)\\([a-zA-Z]++)(-?[0-9]{1,10})? ?|\\'\w\w|\\.|[{}]|[^\\{}]++")
_POWER = re.compile(rb"\\super(?:\s*\\(?!super\b)[a-z]+-?[0-9]*)*+ ?(?=[-+]?[0-9])")
_TEXT_BOX = re.compile(rb"\{\\shptxt\b ?")
_HIDING = re.compile(rb"\\(v|deleted)(?![a-zA-Z])")


def mended(data: bytes) -> bytes:
    if _HIDING.search(data):
        data = b"".join(_shown(data))
    return _TEXT_BOX.sub(rb"\g<0>\\par ", _POWER.sub(rb"\g<0>^", data))


def _shown(data: bytes) -> Iterator[bytes]:
    """Its tokens, but for the characters that are hidden, or deleted in a tracked change."""
    hiding: list[set[bytes]] = [set()]  # For each open group, the words that are in force.
    for token in _TOKEN.finditer(data):
        word, number = token.groups()
        if token[0] == b"{":
            hiding.append(set(hiding[-1]))
        elif token[0] == b"}":
            del hiding[max(len(hiding) - 1, 1) :]
        elif word == b"plain":
            hiding[-1].clear()
        elif word in (b"v", b"deleted"):
            (hiding[-1].discard if number == b"0" else hiding[-1].add)(word)
        elif hiding[-1] and word in (None, b"u") and token[0] != b"\\*":
            continue
        yield token[0]
