"""The files in a zip or tar archive, one at a time and in memory."""

import io
import lzma
import re
import stat
import struct
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import IO, NamedTuple

from ragsql.errors import Error
from ragsql.ingest.readers import files, kinds, limits, maildirs
from ragsql.ingest.readers.choice import Choice
from ragsql.ingest.readers.document import Member
from ragsql.ingest.readers.errors import Skipped, Unreadable
from ragsql.ingest.readers.mail import trash

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)
# What archivers write names in: the system's code page for DOS programs, or else that for Windows.
_CODE_PAGES = (
    "cp850",
    "cp852",
    "cp866",
    "cp932",
    "gb18030",
    "cp949",
    "big5hkscs",
    "cp1251",
    "cp1252",
)
_UNICODE_PATH = 0x7075
_LONE_ACCENT = re.compile(rb"(?<=[A-Za-z])[\x80-\xa5](?=[a-z])")
# After a wrong guess, this backslash is half a character, and would make ".txt" a hidden file.
_HALF = re.compile(r"(?<=[^ -~])\\(?=\.)")
_UNDECODED = re.compile("[\udc80-\udcff]")


class _Entry(NamedTuple):
    name: str  # With a surrogate for each byte that is no part of UTF-8.
    size: int
    modified: datetime | None
    is_folder: bool
    is_regular: bool
    open: Callable[[], IO[bytes] | None]


def members(source: bytes | Path, choice: Choice, path: str) -> Iterator[Member]:
    """`path` is the archive's own, as the choice's patterns see it."""
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08")
        file.seek(0)
        entries, count = [], 0
        try:
            for entry in _in_zip(file) if is_zip else _in_tar(file):
                entries.append(entry)
                check_limits(count := count + (not entry.is_folder), 0)
        except _DAMAGE as error:
            cause = " ".join(str(error).split())[:100]
            raise Unreadable(f"truncated, damaged or not an archive ({cause})") from error
        if not count:
            raise Skipped("empty")
        named = list(zip(_names(entries), entries, strict=True))
        folders = {up for name, e in named for up in _upwards(name)[not e.is_folder :]}
        is_folder = folders.__contains__
        thrown_away = _thrown_away(named, folders)
        listed = [
            (name, entry, _fault(entry, name, choice, path, is_folder, thrown_away))
            for name, entry in named
            if not entry.is_folder
        ]
        check_limits(count, sum(entry.size for _, entry, fault in listed if not fault))
        for name, entry, fault in listed:
            yield Member(maildirs.steady(name, is_folder), fault or _content(entry), entry.modified)


def check_limits(count: int, size: int) -> None:
    hint = "Unpack it, and ingest the folder."
    if count > limits.MEMBERS:
        raise Unreadable(f"holds more than the limit of {limits.MEMBERS:,} files", hint)
    files.check_unpacked(size, hint)


def _in_zip(file: IO[bytes]) -> Iterator[_Entry]:
    archive = zipfile.ZipFile(file)
    for info in archive.infolist():
        name, modified = _zipped_name(info), None
        with suppress(ValueError):
            modified = datetime(*info.date_time).astimezone()
        is_folder = name.endswith(("/", "\\")) and not info.file_size
        is_regular = not stat.S_ISLNK(info.external_attr >> 16)
        extract = partial(archive.open, info)
        yield _Entry(name, info.file_size, modified, is_folder, is_regular, extract)


def _zipped_name(info: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 and doesn't say so. Some archivers add it in a field of its own."""
    raw, extra = (
        info.orig_filename.encode("utf-8" if info.flag_bits & 0x800 else "cp437"),
        info.extra,
    )
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        if kind == _UNICODE_PATH and extra[5:9] == struct.pack("<I", zlib.crc32(raw)):
            raw = extra[9 : 4 + size]
        extra = extra[4 + size :]
    return raw.decode(errors="surrogateescape")


def _in_tar(file: IO[bytes]) -> Iterator[_Entry]:
    archive = tarfile.TarFile.open(fileobj=file, encoding="utf-8")
    for info in archive:
        files.check_size(info.offset_data + info.size, limits.CONTAINER_BYTES)  # Skipping unpacks.
        modified = None
        with suppress(ValueError, OverflowError, OSError):
            modified = datetime.fromtimestamp(info.mtime, UTC)
        extract = partial(archive.extractfile, info)
        yield _Entry(info.name, info.size, modified, info.isdir(), info.isfile(), extract)


def _names(entries: list[_Entry]) -> list[str]:
    """An archive doesn't say which code page its names are in, so that is told from them all."""
    names = [entry.name for entry in entries]
    if raw := {n: n.encode(errors="surrogateescape") for n in names if _UNDECODED.search(n)}:
        encoding = _code_page(b"\n".join(raw.values()))
        decoded = {n: _HALF.sub("_", data.decode(encoding, "replace")) for n, data in raw.items()}
        names = [decoded.get(name, name) for name in names]
    return [*map(_inner_path, names)]


def _code_page(names: bytes) -> str:
    import chardet

    if _LONE_ACCENT.sub(b"", names).isascii():  # Too little to tell by, and fits the zip standard.
        return "cp437"
    found = chardet.detect(names, prefer_superset=True, include_encodings=_CODE_PAGES)
    return found["encoding"] or "cp437"


def _inner_path(name: str) -> str:
    parts = name.replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", "..")) or "unnamed"


def _upwards(name: str) -> list[str]:
    """The name, and then each folder that holds it."""
    return [*accumulate(name.split("/"), "{}/{}".format)][::-1]


def _thrown_away(named: list[tuple[str, _Entry]], folders: set[str]) -> set[str]:
    """The folders and mailboxes that hold trash or spam."""
    listings = defaultdict[str, list[str]](list)
    for name in folders | {name for name, _ in named}:
        folder, _, own = name.rpartition("/")
        listings[folder].append(own + "/" * (name in folders))
    return {at for at in folders if trash.is_folder(at, listings[at].copy)} | {
        name for name, e in named if e.is_regular and trash.is_mailbox(name, partial(_head, e))
    }


def _head(entry: _Entry) -> bytes:
    content = _content(entry._replace(size=min(entry.size, kinds.HEAD)))
    return content if isinstance(content, bytes) else b""


def _fault(
    entry: _Entry,
    name: str,
    choice: Choice,
    path: str,
    is_folder: maildirs.IsFolder,
    thrown_away: set[str],
) -> Error | None:
    if "/__MACOSX" in f"/{name}" or any(maildirs.is_hidden(up, is_folder) for up in _upwards(name)):
        return Skipped("hidden")
    reason = choice.objection(f"{path}/{name}", entry.is_regular)
    if reason := reason or maildirs.objection(name, is_folder):
        return Skipped(reason)
    if not thrown_away.isdisjoint(_upwards(name)):
        return Skipped(trash.REASON)
    try:
        files.check_size(entry.size)
    except Unreadable as error:
        return error
    return None


def _content(entry: _Entry) -> bytes | Error:
    try:
        file = entry.open()
        return file.read(entry.size + 1) if file else b""
    except NotImplementedError as error:
        return Unreadable(str(error), "Unpack it, and ingest the folder.")
    except RuntimeError:
        return Unreadable("encrypted", "Save a copy without the password.")
    except _DAMAGE as error:
        return Unreadable(f"truncated or damaged ({error})")
