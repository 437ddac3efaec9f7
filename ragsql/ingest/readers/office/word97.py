"""Word's binary format ([MS-DOC]): hidden text, and the text that follows the body.

All of a file's text is one run of characters: the body, and then each of its other stories. A table
of pieces says where in the file they are.
"""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, pairwise

from olefile import OleFileIO

from ragsql.ingest.readers.office import word

_STREAM = "WordDocument"
# Offsets in the file's head, the FIB.
_FLAGS, _STORY_LENGTHS, _FORMAT_PAGES, _PIECES = 0x0A, 0x4C, 0xFA, 0x1A2
_WORD_97, _ENCRYPTED, _SECOND_TABLE, _EIGHT_BIT = 0xA5EC, 0x100, 0x200, 1 << 30
# By their place among the stories. The converter reads the others.
_APART = {2: "", 4: word.COMMENTS, 6: "Text boxes", 7: ""}
_PAGE = 512
_HIDING = (0x083C, 0x0800)  # Hidden, and deleted in a tracked change.
_OPERAND_SIZES = (1, 1, 2, 4, 2, 2, None, 3)
_SOFT_HYPHEN = 0x1F  # It shows as nothing.
_FIELD_CODE = re.compile("\x13[^\x13\x14\x15]*+[\x14\x15]?")
_CONTROL = re.compile("[\x00-\x06\x08\x0e-\x1f]")

_Piece = tuple[int, int, int]  # Where it starts and ends in the stream, and a character's size.


def mended(data: bytes) -> tuple[bytes, dict[str, list[str]]]:
    """With the lines that stand apart from the body. Any other file is left to the converter."""
    with suppress(OSError, struct.error, IndexError):
        file = OleFileIO(copy := io.BytesIO(data))
        stream = bytearray(file.openstream(_STREAM).read())
        version, flags = struct.unpack_from(f"<H{_FLAGS - 2}xH", stream)
        if version == _WORD_97 and not flags & _ENCRYPTED:
            table = file.openstream("1Table" if flags & _SECOND_TABLE else "0Table").read()
            pieces = list(_pieces(_listed(stream, table, _PIECES)))
            if hidden := list(_hidden(stream, _listed(stream, table, _FORMAT_PAGES))):
                _blank(stream, hidden, pieces)
                file.write_stream(_STREAM, bytes(stream))
            return copy.getvalue(), _stories(stream, pieces)
    return data, {}


def _listed(stream: bytearray, table: bytes, entry: int) -> bytes:
    start, size = struct.unpack_from("<II", stream, entry)
    return table[start : start + size]


def _pieces(listed: bytes) -> Iterator[_Piece]:
    at = 0
    while listed[at] == 1:  # Formats come first.
        at += 3 + struct.unpack_from("<H", listed, at + 1)[0]
    count = struct.unpack_from("<I", listed, at + 1)[0] // 12
    for number, (first, end) in enumerate(
        pairwise(struct.unpack_from(f"<{count + 1}I", listed, at + 5))
    ):
        [place] = struct.unpack_from("<2xI", listed, at + 9 + 4 * count + 8 * number)
        start, size = ((place - _EIGHT_BIT) // 2, 1) if place & _EIGHT_BIT else (place, 2)
        yield start, start + (end - first) * size, size


def _hidden(stream: bytearray, listed: bytes) -> Iterator[tuple[int, int]]:
    """Where each hidden run starts and ends in the stream."""
    count = len(listed) // 8
    for number in struct.unpack_from(f"<{count}I", listed, 4 * count + 4) if count else ():
        page = stream[number * _PAGE : (number + 1) * _PAGE]
        edges = struct.unpack_from(f"<{page[-1] + 1}I", page)
        for run, half in zip(pairwise(edges), page[4 * len(edges) :], strict=False):
            if half and _hides(page[2 * half + 1 :][: page[2 * half]]):
                yield run


def _hides(formats: bytearray) -> bool:
    while len(formats) > 2:
        code, operand = struct.unpack_from("<HB", formats)
        if code in _HIDING and operand & 1:
            return True
        formats = formats[2 + (_OPERAND_SIZES[code >> 13] or 1 + operand) :]
    return False


def _blank(stream: bytearray, hidden: list[tuple[int, int]], pieces: list[_Piece]) -> None:
    """Marks of paragraphs, cells and fields stay, since the rest of the file counts on them."""
    is_hidden = bytearray(len(stream))
    for start, end in hidden:
        is_hidden[start:end] = b"\1" * len(is_hidden[start:end])
    for start, end, size in pieces:
        for at in range(start, min(end, len(stream)), size):
            if is_hidden[at] and int.from_bytes(stream[at : at + size], "little") > _SOFT_HYPHEN:
                stream[at : at + size] = _SOFT_HYPHEN.to_bytes(size, "little")


def _stories(stream: bytearray, pieces: list[_Piece]) -> dict[str, list[str]]:
    wide = b"".join(
        stream[start:end].decode("cp1252", "replace").encode("utf-16-le")
        if size == 1
        else stream[start:end]
        for start, end, size in pieces
    )
    edges = [0, *accumulate(struct.unpack_from("<8I", stream, _STORY_LENGTHS))]
    apart: dict[str, list[str]] = {}
    for story, heading in _APART.items():
        text = wide[2 * edges[story] : 2 * edges[story + 1]].decode("utf-16-le", "replace")
        shown = _CONTROL.sub("", _FIELD_CODE.sub("", text).replace("\x1e", "-")).replace("\a", " ")
        lines = (" ".join(line.split()) for line in shown.split("\r"))
        apart.setdefault(heading, []).extend(filter(None, lines))
    return apart
