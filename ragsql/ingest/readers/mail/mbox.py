"""The messages of an mbox.

The standard library's `mailbox` takes only a path, opens it for writing, knows one kind of line
ending, and cuts a message at any line that starts with "From ".
"""

import hashlib
import io
import re
from collections.abc import Iterator
from email import message_from_bytes
from email.policy import default
from pathlib import Path

from ragsql.ingest.readers import files, kinds, limits, maildirs
from ragsql.ingest.readers.document import Member
from ragsql.ingest.readers.errors import Skipped
from ragsql.ingest.readers.mail import mime, trash
from ragsql.ingest.readers.mail.message import labels

_ESCAPED = re.compile(rb"(?<![^\r\n])>(?=>*From )")
_BLANK_LINE = re.compile(rb"\n\r?\n|\r\r")
# What a mail program writes into a message as it is read, tagged or deleted.
_STATE = re.compile(rb"(?<![^\r\n])(?:Status|X-Status|X-Keywords|X-Mozilla-\w+):[^\r\n]*\r?\n?")
# A deleted message stays in the file until that is compacted. Thunderbird sets bit 0x8 of its
# first status, or 0x200000 of its second. X-IMAP marks a server's own notes.
_DELETED = re.compile(
    rb"(?i)(?<![^\r\n])(?:X-Mozilla-Status: \w{3}[89a-f]|X-Mozilla-Status2: \w\w[2367abef]"
    rb"|X-Status: [AFT]{0,3}D|X-IMAP: )"
)
_LABELS = re.compile(rb"(?i)(?<![^\r\n])X-Gmail-Labels:(?:[^\r\n]++|[\r\n]++[ \t])*+")


def messages(source: bytes | Path, start: int, is_trash: bool) -> Iterator[Member]:
    """Those from the offset `start` on, each named by a digest.

    A mailbox that `is_trash` gets here only by being named, so its labels are no objection.
    """
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        encoding = "utf-16" if file.read(2) in files.UTF_16 else "latin-1"  # This keeps each byte.
        file.seek(start)
        for content in _cut(io.TextIOWrapper(file, encoding, "replace", newline="")):
            if content.strip():
                head = _BLANK_LINE.split(content, 1)[0]
                steady = _STATE.sub(b"", head) + content[len(head) :]
                name = hashlib.sha256(steady.strip()).hexdigest()[:16]
                if _DELETED.search(head):
                    yield Member(name, Skipped(maildirs.DELETED))
                elif not is_trash and any(map(trash.is_label, _labels(head))):
                    yield Member(name, Skipped(trash.REASON))
                else:
                    yield Member(name, content)


def _labels(head: bytes) -> list[str]:
    found = _LABELS.search(head, 0, kinds.HEAD)
    return labels(mime.headers(message_from_bytes(found[0], policy=default))) if found else []


def _cut(lines: io.TextIOWrapper) -> Iterator[bytes]:
    message = bytearray()
    for piece in _pieces(lines):
        if separator := kinds.SEPARATOR.match(piece):
            yield bytes(message)
            message, piece = bytearray(), piece[separator.end() :]
        if len(message) <= limits.FILE_BYTES:
            message += _ESCAPED.sub(b"", piece) if b">From " in piece else piece
    yield bytes(message)


def _pieces(lines: io.TextIOWrapper) -> Iterator[bytes]:
    """Runs of lines, of bounded size. Each line that may be a separator starts one."""
    piece = bytearray()
    while line := lines.readline(limits.MB):
        if line.startswith(("From ", "\xef\xbb\xbfFrom ")) or len(piece) > limits.MB:
            yield bytes(piece)
            piece.clear()
        piece += line.encode("utf-8" if lines.encoding == "utf-16" else lines.encoding)
    yield bytes(piece)
