"""From a path to bytes, and from bytes to text."""

import codecs
import gzip
import io
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from ragsql.ingest.readers import limits
from ragsql.ingest.readers.errors import Skipped, Unreadable
from ragsql.text import storable

T = TypeVar("T")

UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # How such a text starts.

# chardet would take a first word such as "BM25" or "MZ", or a log's colours and bells, as binary.
_MISLEADING = re.compile(rb"\A[A-Za-z]{2,}|\x1b[\[\]]|[\a\b\x1a]")
_OTHER = "[\u0370-\u0e7f]"  # A letter of an alphabet such as Greek, Cyrillic, Hebrew or Thai.
_IN_LATIN_WORD = re.compile(f"{_OTHER}(?:[a-z]|(?<=[A-Za-z].))")
_OTHER_WORD = re.compile(f"{_OTHER}{{3}}")
# Tag characters show as nothing, but a model reads them. Their one use is in three flags.
_TAGS = re.compile(
    "(\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f)|[\U000e0000-\U000e007f]+"
)
_DATA_ADDRESS = re.compile(r"(?<=;base64,)[\w+/=%-]+")
# One long run, or a block of lines as mail and PEM have them. In JSON, they end in an escape.
_BASE64 = re.compile(
    r"(?<![\w+/-])(?:[\w+/-]{200,}+|(?:[A-Za-z0-9+/]{60,80}+(?:\n[ \t]*+|\\n)){8,}+"
    r"(?:[A-Za-z0-9+/]++(?==))?)=*",
    re.ASCII,
)


def load(path: Path) -> bytes:
    with opened(path, limits.FILE_BYTES) as file:
        return file.read()


def head(path: Path, size: int) -> bytes:
    with opened(path, limits.CONTAINER_BYTES) as file:
        return file.read(size)


@contextmanager
def opened(path: Path, limit: int) -> Iterator[io.BufferedReader]:
    """A file that is too large is refused before any of it is read."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
            raise Unreadable("not a regular file")
        check_size(status.st_size, limit)
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise Unreadable(error.strerror or str(error)) from error


def check_unpacked(size: int, hint: str) -> None:
    if size > limits.UNPACKED_BYTES:
        limit = limits.UNPACKED_BYTES // limits.MB
        raise Unreadable(f"unpacks to more than the limit of {limit:,} MB", hint)


def check_size(size: int, limit: int | None = None) -> None:
    if size > (limit := limit or limits.FILE_BYTES):
        raise Unreadable(
            f"larger than the limit of {limit // limits.MB:,} MB",
            "Split it, or leave it out with --exclude.",
        )


def gunzip(data: bytes) -> bytes:
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Unreadable(f"truncated or damaged gzip file ({error})") from error
    check_size(len(unpacked))
    return unpacked


def decode(data: bytes, *declared: str | None) -> str:
    """The text of a file in any common encoding, unless it is binary."""
    for name in filter(None, declared):
        with suppress(LookupError, ValueError):
            return data.decode(name)
    import chardet

    encoding = chardet.detect(
        _MISLEADING.sub(b"", data),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        max_bytes=len(data) or 1,  # The first accent may come late.
    )["encoding"]
    if encoding is None:
        raise Skipped("binary")
    text = data.decode(encoding, errors="replace")
    # A few accents are too little to go by: the é of René may come out as a Greek letter.
    if len(text) == len(data) and _IN_LATIN_WORD.search(text) and not _OTHER_WORD.search(text):
        return data.decode("cp1252", errors="replace")
    return text


def normalise(text: str) -> str:
    """Storable text with one kind of line ending, and no byte-order mark or encoded data."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return without_encoded_data(legible(text))


def legible(value: T) -> T:
    """Storable text or JSON, without the characters that only a model would see."""
    result: Any = value
    if isinstance(value, str):
        result = storable(value if value.isascii() else _TAGS.sub(r"\1", value))
    elif isinstance(value, dict):
        result = {legible(key): legible(item) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        result = [*map(legible, value)]
    return cast(T, result)


def without_encoded_data(text: str) -> str:
    """An ellipsis takes the place of base64, and the lines keep their numbers."""

    def shortened(run: re.Match[str]) -> str:
        # A gene or a checksum has letters of one case, and a long name has few capitals.
        sample = run[0][:4000]
        is_mixed = all(
            sum(map(is_of, sample)) > len(sample) / 5 for is_of in (str.isupper, str.islower)
        )
        return "…" + "\n" * run[0].count("\n") if is_mixed else run[0]

    return _BASE64.sub(shortened, _DATA_ADDRESS.sub("…", text))
