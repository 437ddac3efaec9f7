"""Choosing the reader for a name. Readers are named, not imported, until a file needs them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePath
from pkgutil import resolve_name

from ragsql.aliases import Json
from ragsql.ingest.readers import files, isolation, secrets
from ragsql.ingest.readers.choice import ARCHIVE, MAILBOX
from ragsql.ingest.readers.data import json_values, record_lists
from ragsql.ingest.readers.document import Document, RecordFields, Table
from ragsql.ingest.readers.errors import Skipped, Unreadable


def _by_suffix(readers: dict[str, str]) -> dict[str, str]:
    return {
        suffix: f"ragsql.ingest.readers.{reader}"
        for reader, suffixes in readers.items()
        for suffix in suffixes.split()
    }


_TEXT = _by_suffix(
    {
        "text.markdown:read": ".md .markdown .mdown .mkd .qmd .rmd",
        "text.markdown:read_mdx": ".mdx",
        "text.rest:read": ".rst .rest",
        "text.html:read": ".html .htm .xhtml",
        "text.notebook:read": ".ipynb",
        "data.tables:read": ".csv .tsv",
        "data.json_values:read": ".json",
        "data.json_values:read_lines": ".jsonl .ndjson",
        "text.code:BASH.read": ".sh .bash",
        "text.code:C.read": ".c",
        "text.code:CPP.read": ".cpp .cc .cxx .h .hh .hpp .hxx",
        "text.code:CSHARP.read": ".cs",
        "text.code:GO.read": ".go",
        "text.code:JAVA.read": ".java",
        "text.code:JAVASCRIPT.read": ".js .jsx .mjs .cjs",
        "text.code:KOTLIN.read": ".kt .kts",
        "text.code:PHP.read": ".php",
        "text.code:PYTHON.read": ".py .pyi .pyw",
        "text.code:RUBY.read": ".rb .rake",
        "text.code:RUST.read": ".rs",
        "text.code:SWIFT.read": ".swift",
        "text.code:TSX.read": ".tsx",
        "text.code:TYPESCRIPT.read": ".ts .mts .cts",
        # Any other file is plain text too. These are the names that `read_text` must know as such.
        "text.plain:read": ".txt .text .log .cfg .conf .css .ini .pl .r .sql .tex .toml .xml"
        " .yaml .yml",
    }
)
_BINARY = _by_suffix(
    {
        "pdf:read": ".pdf",
        "office.documents:read": ".docx .docm .doc .odt .rtf .pptx .pptm .ppsx .ppt .odp .epub",
        "office.sheets:read": ".xlsx .xlsm .xls .ods",
        "mail.mime:read": ".eml",
        "mail.mime:read_apple": ".emlx",
        "mail.mime:read_page": ".mhtml .mht",
        "mail.outlook:read": ".msg",
        "text.html:read_safari": ".webarchive",
        "ocr:read_image": ".png .jpg .jpeg .gif .bmp .webp .tif .tiff",
    }
)

# A reader whose output changes takes a number above all of these, and its files are read again.
# So does one that takes over a suffix. A change to code that readers share counts for each.
VERSIONS = {
    "code": 4,
    "documents": 4,
    "html": 4,
    "json_values": 4,
    "markdown": 4,
    "mime": 4,
    "notebook": 4,
    "ocr": 4,
    "outlook": 4,
    "pdf": 4,
    "plain": 4,
    "rest": 4,
    "sheets": 4,
    "tables": 4,
}


def is_known(name: str) -> bool:
    return is_container(name) or _inner_suffix(name) in _TEXT | _BINARY


def reader(name: str) -> str | None:
    return _BINARY.get(_suffix(name)) or _TEXT.get(_suffix(name))


def kind(name: str) -> str | None:
    """The module that reads a file of this name, such as `pdf`, if its suffix is known."""
    found = reader(name.lower().removesuffix(".gz"))
    return found and _module(found)


def is_binary(name: str) -> bool:
    return _suffix(name) in _BINARY


def needs_own_syntax(name: str) -> bool:
    """Whether it is of data or of a binary format, so that not just any text will do."""
    return is_binary(name) or _has_records(_suffix(name))


def is_code(name: str) -> bool:
    others = ".css", ".pl", ".r", ".sql", ".lua", ".scala", ".dart", ".ps1", ".scss", ".vue"
    return ".code:" in _TEXT.get(suffix := _inner_suffix(name), "") or suffix in others


def may_have_records(name: str) -> bool:
    return _has_records(suffix := _inner_suffix(name)) or _is_workbook(suffix)


def is_mail(name: str) -> bool:
    return _inner_suffix(name) in (".eml", ".emlx", ".msg")


def is_container(name: str) -> bool:
    return bool(ARCHIVE.fullmatch(name) or MAILBOX.fullmatch(name))


def format_of(name: str) -> str:
    """The `format` of a document that has this name, but no file of its own on disk."""
    return PurePath(name.lower().removesuffix(".gz")).suffix[1:] or "txt"


def file_version(name: str) -> int:
    """The version of the reader that `read_bytes` chooses, or the newest if it may be any."""
    if is_container(name) or is_mail(name) or name.startswith(("http://", "https://")):
        return max(VERSIONS.values())
    suffix = _inner_suffix(name)
    return _version(_BINARY.get(suffix) or _TEXT.get(suffix, _TEXT[".txt"]))


def text_version(name: str) -> int:
    """The version of the reader that `read_text` chooses."""
    return _version(_TEXT.get(_suffix(name), _TEXT[".md"]))


def read_bytes(
    name: str, data: bytes, fields: RecordFields | None = None, allows_secrets: bool = False
) -> list[Document]:
    """A file's one document or, given `fields` and a list of records, one for each record."""
    files.check_size(len(data))
    if data and name.lower().endswith(".gz"):
        name, data = name[: -len(".gz")], files.gunzip(data)
    suffix, fields = _suffix(name), fields or RecordFields()
    if data and suffix in _BINARY:
        document = isolation.run(_BINARY[suffix], data)
    elif not (text := _text(name, data, allows_secrets)).strip():
        raise Skipped("empty")
    elif fields.chosen and _has_records(suffix):
        text, warning = (text, None) if _is_csv(suffix) else json_values.whole_lines(text)
        first, *rest = _records(_tables_of_records(suffix, text, fields), fields)
        return [_warned(first, [warning]), *rest]
    else:
        document = _read(_TEXT.get(suffix, _TEXT[".txt"]), text)
    if not allows_secrets and (reason := secrets.by_document(document, _is_workbook(suffix))):
        raise Skipped(reason)
    if fields.chosen and _is_workbook(suffix):
        if any(record_lists.has_any(table, fields) for table in document.tables):
            return _records(document.tables, fields)
        # The flags may be meant for the CSV files in its folder.
        document = _warned(document, ["it has none of the records' fields, so it is read whole"])
    if document.sections or document.scans or document.attachments:
        return [_typed(document, fields)]
    raise Unreadable("no text found in it") if suffix in _BINARY else Skipped("empty")


def read_text(name: str, text: str) -> Document:
    """Text with no file behind it: Markdown, unless the name says otherwise."""
    files.check_size(len(text))
    document = _read(_TEXT.get(_suffix(name), _TEXT[".md"]), files.normalise(text))
    return _typed(document, RecordFields())


def read_records(name: str, data: bytes) -> list[Json]:
    """The rows of a table, or the objects of a JSON list, as they are written."""
    if not _has_records(suffix := _suffix(name)):
        raise Unreadable("not a CSV, TSV, JSON or JSONL file")
    tables = _tables_of_records(suffix, files.normalise(files.decode(data)), RecordFields())
    return [row for table in tables for row in table.rows]


def _has_records(suffix: str) -> bool:
    return _TEXT.get(suffix) in (_TEXT[".csv"], _TEXT[".json"], _TEXT[".jsonl"])


def _tables_of_records(suffix: str, text: str, fields: RecordFields) -> list[Table]:
    if _is_csv(suffix):
        return _read(_TEXT[suffix], text).tables
    return [json_values.records(text, fields)]


def _records(tables: list[Table], fields: RecordFields) -> list[Document]:
    from ragsql.ingest.readers.data import columns

    return record_lists.documents([columns.typed(table, fields) for table in tables], fields)


def _typed(document: Document, fields: RecordFields) -> Document:
    if not document.tables:
        return document
    from ragsql.ingest.readers.data import columns

    sections = [
        replace(section, table=section.table and columns.typed(section.table, fields))
        for section in document.sections
    ]
    document = replace(document, sections=sections)
    doubts = [d for table in document.tables for d in record_lists.doubts(table, table.columns)]
    return _warned(document, doubts[:3])


def _warned(document: Document, warnings: Sequence[str | None]) -> Document:
    return replace(document, warning="; ".join(filter(None, [document.warning, *warnings])) or None)


def _text(name: str, data: bytes, allows_secrets: bool) -> str:
    text = files.decode(data)
    if not allows_secrets and (reason := secrets.by_content(name, text)):
        raise Skipped(reason)
    return files.normalise(text)


def _read(reader: str, text: str) -> Document:
    if reader == _TEXT[".html"]:  # Its parser is native. The reader of code isolates its own.
        return isolation.run(reader, text)
    read: Callable[[str], Document] = resolve_name(reader)
    return read(text)


def _is_csv(suffix: str) -> bool:
    return _TEXT[suffix] == _TEXT[".csv"]


def _is_workbook(suffix: str) -> bool:
    return _BINARY.get(suffix) == _BINARY[".xlsx"]


def _version(reader: str) -> int:
    return VERSIONS[_module(reader)]


def _module(reader: str) -> str:
    return reader.partition(":")[0].rpartition(".")[2]


def _inner_suffix(name: str) -> str:
    return _suffix(name.lower().removesuffix(".gz"))


def _suffix(name: str) -> str:
    name = name.lower()
    if name.endswith((".rst.txt", ".md.txt")):  # As Sphinx publishes its sources.
        name = name.removesuffix(".txt")
    return PurePath(name).suffix
