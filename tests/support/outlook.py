"""Compound files: a message as Outlook saves it, and a file of Word 97."""

import struct

_END, _FREE, _FAT = 0xFFFFFFFE, 0xFFFFFFFF, 0xFFFFFFFD
_SECTOR, _SMALL_SECTOR = 512, 64
_STORAGE, _STREAM, _ROOT = 1, 2, 5


def message(subject: str, body: str, headers: str, attachment: tuple[str, bytes]) -> bytes:
    tree = properties(32, {0x0037001F: subject, 0x1000001F: body, 0x007D001F: headers})
    tree["__attach_version1.0_#00000000"] = properties(
        8, {0x3707001F: attachment[0], 0x37010102: attachment[1]}
    )
    return compound(tree)


def properties(header_size, values):
    """By tag. A number lies in the table, and any other value in a stream or storage of its own."""
    listed, named = b"", {}
    for tag, value in values.items():
        if not isinstance(value, int):
            data = value.encode("utf-16-le") if isinstance(value, str) else value
            named[f"__substg1.0_{tag:08X}"], value = data, len(data)
        listed += struct.pack("<IIQ", tag, 6, value)
    return named | {"__properties_version1.0": bytes(header_size) + listed}


def word(body, margins="", comments="", boxes="", hidden=range(0), wide=True):
    """Paragraphs end in a CR. `hidden` are places in the body."""
    text, size, start = body + margins + comments + boxes + "\r", 1 + wide, 1024
    stream = bytearray(start) + text.encode("utf-16-le" if wide else "cp1252").ljust(1024, b"\0")
    struct.pack_into("<HH6xH", stream, 0, 0xA5EC, 0xC1, 0x200)
    lengths = (len(body), 0, len(margins), 0, len(comments), 0, len(boxes), 0)
    struct.pack_into("<8I", stream, 0x4C, *lengths)
    edges = (start + size * at for at in (0, hidden.start, hidden.stop, len(text)))
    runs = struct.pack("<4I3B", *edges, 0, 100, 0).ljust(200, b"\0") + b"\6\x35\x08\0\x3c\x08\x81"
    stream += runs.ljust(511, b"\0") + b"\3"
    place = start if wide else 2 * start + (1 << 30)
    pieces = struct.pack("<BI2IHIH", 2, 16, 0, len(text), 0, place, 0)
    pages = struct.pack("<3I", start, start + size * len(text), 4)
    struct.pack_into("<II", stream, 0x1A2, 0, len(pieces))
    struct.pack_into("<II", stream, 0xFA, len(pieces), len(pages))
    return compound({"WordDocument": bytes(stream), "1Table": pieces + pages})


def compound(tree):
    """All streams must be short, and so lie in the one stream of small sectors."""
    entries, small, small_table = [["Root Entry", _ROOT, _FREE, _FREE, 0, 0]], bytearray(), []

    def add(children):
        following = _FREE
        for name, content in children.items():
            if isinstance(content, dict):
                entries.append([name, _STORAGE, following, add(content), 0, 0])
            else:
                start = _append(content, small, small_table, _SMALL_SECTOR)
                entries.append([name, _STREAM, following, _FREE, start, len(content)])
            following = len(entries) - 1
        return following

    entries[0][3] = add(tree)
    body, table = bytearray(), [_FAT]
    entries[0][4:] = _append(small, body, table, _SECTOR), len(small)
    small_start = _append(_packed(small_table), body, table, _SECTOR)
    directory = _append(b"".join(_entry(*entry) for entry in entries), body, table, _SECTOR)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x9I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, directory, 0, 4096, small_start, 1, _END, 0
    )
    return (header + _packed([0]))[:_SECTOR] + _packed(table) + body


def _append(data, sectors, table, size):
    start, count = len(table), -(-len(data) // size)
    sectors += bytes(data).ljust(count * size, b"\0")
    table += [*range(start + 1, start + count), _END]
    return start


def _packed(table):
    return struct.pack(f"<{len(table)}I", *table).ljust(_SECTOR, b"\xff")


def _entry(name, kind, right, child, start, size):
    fields = (2 * len(name) + 2, kind, 1, _FREE, right, child, start, size)
    return struct.pack("<64sHBB3I36xIQ", name.encode("utf-16-le"), *fields)
