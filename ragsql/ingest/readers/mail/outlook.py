"""A message as Outlook saves it: a compound file with a stream for each property ([MS-OXMSG])."""

import io
import struct
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from email import message_from_string
from email.utils import quote

from olefile import OleFileIO

from ragsql.ingest.readers import files, limits
from ragsql.ingest.readers.document import Document, Member, Section
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.mail import message, mime
from ragsql.ingest.readers.outline import label

_SUBJECT, _HEADERS, _MESSAGE_ID, _BODY, _HTML, _RTF = 0x37, 0x7D, 0x1035, 0x1000, 0x1013, 0x1009
_SENT, _DELIVERED, _CODE_PAGE, _INTERNET_CODE_PAGE = 0x39, 0xE06, 0x3FFD, 0x3FDE
_ROLE, _ROLES = 0xC15, {1: "To", 2: "Cc", 3: "Bcc"}
_DATA, _FILE_NAMES = 0x3701, (0x3707, 0x3704, 0x3001)
# A person's name, SMTP address, and address in the mail system, which in Exchange is an X.500 name.
_AUTHOR, _SENDER, _RECIPIENT = (
    (0x42, 0x5D02, 0x65),
    (0xC1A, 0x5D01, 0xC1F),
    (0x3001, 0x39FE, 0x3003),
)
_UNICODE, _EIGHT_BIT, _BINARY, _OBJECT = 0x1F, 0x1E, 0x102, 0xD
_TABLE = "__properties_version1.0"


@dataclass(frozen=True)
class _Item:
    """A message, or one of its recipients or attachments."""

    file: OleFileIO
    path: str = ""
    table_start: int = 32
    encoding: str | None = None  # Of its 8-bit text.

    def stream(self, id: int, kind: int = _BINARY) -> bytes | None:
        return self._read(f"__substg1.0_{id:04X}{kind:04X}")

    def text(self, id: int) -> str:
        if wide := self.stream(id, _UNICODE):
            return wide.decode("utf-16-le", "replace").rstrip("\0")
        narrow = (self.stream(id, _EIGHT_BIT) or b"").rstrip(b"\0")
        return files.decode(narrow, self.encoding) if narrow else ""

    def number(self, id: int, bits: int = 32) -> int:
        table = (self._read(_TABLE) or b"")[self.table_start :]
        rows = struct.iter_unpack("<2xH4xQ", table[: len(table) // 16 * 16])
        return next((value % (1 << bits) for found, value in rows if found == id), 0)

    def children(self, prefix: str) -> list["_Item"]:
        found: list[_Item] = []
        while self.file.exists(path := f"{self.path}__{prefix}_version1.0_#{len(found):08X}"):
            found.append(replace(self, path=f"{path}/", table_start=8))
        return found

    def _read(self, name: str) -> bytes | None:
        exists = self.file.exists(self.path + name)
        return self.file.openstream(self.path + name).read() if exists else None


def read(data: bytes) -> Document:
    try:
        file = OleFileIO(io.BytesIO(data))
        if not file.exists(_TABLE):
            raise OSError("it has no properties")
        return _document(_Item(file), depth=0)
    except OSError as error:
        raise Unreadable("not an Outlook message, or a damaged one", "Save it again.") from error


def _document(mail: _Item, depth: int) -> Document:
    page = mail.number(_CODE_PAGE) or mail.number(_INTERNET_CODE_PAGE)
    mail = replace(mail, encoding=f"cp{page}" if page else None)
    headers = _people(mail) | {"Message-Id": mail.text(_MESSAGE_ID)}
    headers |= mime.headers(message_from_string(_from_first_header(mail.text(_HEADERS))))
    headers["Subject"] = files.legible(mail.text(_SUBJECT))
    ticks = mail.number(_SENT, 64) or mail.number(_DELIVERED, 64)
    date = datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=ticks // 10**7) if ticks else None
    attached = [part for item in mail.children("attach") for part in _attached(item, depth)]
    own = message.document(
        headers, date, _body(mail) + [p for p in attached if isinstance(p, Member)]
    )
    return replace(own, sections=own.sections + [p for p in attached if isinstance(p, Section)])


def _from_first_header(text: str) -> str:
    """Exchange puts a line of its own above them."""
    return text.partition("\n")[2] if text.startswith("Microsoft Mail Internet Headers") else text


def _people(mail: _Item) -> dict[str, str]:
    """For a message that never crossed the internet, and so has no headers."""
    recipients = mail.children("recip")
    entries = [(mail, _AUTHOR), (mail, _SENDER), *((item, _RECIPIENT) for item in recipients)]
    people = [[item.text(id) for id in ids] for item, ids in entries]
    directory = {own.lower(): smtp for _, smtp, own in people if own and smtp}

    def written(name: str, smtp: str, own: str) -> str:
        address = smtp or (directory.get(own.lower(), "") if own.startswith("/") else own)
        quoted = f'"{quote(name)}"' if name else ""
        return files.legible(f"{quoted} <{address}>" if address else quoted).strip()

    author, sender, *others = (written(*person) for person in people)
    roles = [_ROLES.get(item.number(_ROLE, bits=2), "To") for item in recipients]
    return {"From": author if author.endswith(">") else sender or author} | {
        role: ", ".join(person for person, own in zip(others, roles, strict=True) if own == role)
        for role in roles
    }


def _body(mail: _Item) -> list[message.Part]:
    if (text := mail.text(_BODY)).strip():
        return [*message.plain(text)]
    if page := mail.stream(_HTML):
        return [*message.page(files.decode(page, f"cp{mail.number(_INTERNET_CODE_PAGE)}"))]
    if text := mail.text(_HTML):
        return [*message.page(text)]
    if mail.stream(_RTF) and mail.stream(_BODY, _UNICODE) is mail.stream(_BODY, _EIGHT_BIT) is None:
        return [Member("body", Unreadable("only in Outlook's rich text", "Save it as .eml."))]
    return []


def _attached(item: _Item, depth: int) -> list[message.Part]:
    name = label(next(filter(None, map(item.text, _FILE_NAMES)), "item"))
    if (content := item.stream(_DATA)) is not None:
        return [Member(name, content)]
    inner = replace(item, path=f"{item.path}__substg1.0_{_DATA:04X}{_OBJECT:04X}/", table_start=24)
    if depth >= limits.NESTING or not item.file.exists(inner.path + _TABLE):
        return [Member(name, Unreadable("a link or an object", "Save it as a file of its own."))]
    mail = _document(inner, depth + 1)
    return [*(replace(s, headings=(name, *s.headings)) for s in mail.sections), *mail.attachments]
