"""What a file is, going by its content, where its suffix is missing or wrong."""

import io
import re
from codecs import BOM_UTF8
from pathlib import PurePath

from ragsql.ingest.readers import files, formats, isolation, maildirs
from ragsql.ingest.readers.choice import ARCHIVE, MAILBOX
from ragsql.ingest.readers.errors import Unreadable

HEAD = 100_000  # Bytes, in which a file shows what it is.
_FIRST_LINES = 2000  # Bytes.

_BOM = rb"(?:\xef\xbb\xbf)?"
_END = rb"(?:\r\n?+|\n)"
_NAMES = rb"From|To|Cc|Subject|Date|"
# A memo or a note may have the names above. Only a program writes these.
_OF_PROGRAMS = rb"Message-ID|Received|Return-Path|Delivered-To|MIME-Version|X-Mozilla-Status"
_OTHER_HEADERS = rb"(?:[!-9;-~]++:[^\r\n]*+%s(?:[ \t][^\r\n]*+%s)*+){0,200}?" % (_END, _END)
_HEADERS = rb"%s(?i:%s%s):" % (_OTHER_HEADERS, _NAMES, _OF_PROGRAMS)

# The line above each message of an mbox. If its date is not as C writes one, it may be anybody's
# sentence, unless headers follow.
_DATED = rb"[^\r\n]{0,300}?(?: [A-Z][a-z]{2}){2} [ \d]?\d \d\d:\d\d[^\r\n]{0,60}+"
_UNDATED = rb"\S{0,300}+ {0,9}+|[^\r\n]{0,300}?\d:\d\d[^\r\n]{0,60}+"
SEPARATOR = re.compile(
    rb"%sFrom (?:%s%s|(?:%s)%s(?=%s))" % (_BOM, _DATED, _END, _UNDATED, _END, _HEADERS)
)
_PATCH = re.compile(rb"From \w+ Mon Sep 17 00:00:00 2001")  # Git writes this date into each.
_ANY_MAIL = re.compile(_BOM + _HEADERS)
_MAIL = re.compile(rb"%s(?=%s(?i:From):)%s(?i:%s):" % (_BOM, *[_OTHER_HEADERS] * 2, _OF_PROGRAMS))
_SAVED_PAGE = re.compile(
    rb"(?i)%s(?!%sTo:)%sContent-Type:\s*+multipart/related" % (_BOM, *[_OTHER_HEADERS] * 2)
)
_PAGE = re.compile(
    rb"(?i)%s\s*+(?:<\?xml[^<>]*+>\s*+)?(?:<!--[^<>]*+>\s*+)*+<(?:!doctype html|html)\b" % _BOM
)
_TABLE = re.compile(rb"(?i)%s\s*+<(?:table|meta|style|head|body|div)\b" % _BOM)
_OLD_XML = re.compile(rb"(?s).{0,1000}?urn:schemas-microsoft-com:office:spreadsheet")
# Two lines on end that have a separator.
_SEPARATED = re.compile(rb"(?m)^[^\r\n\t;,]*+[\t;,][^\r\n]*+[\r\n]++[^\r\n\t;,]*+[\t;,]")
_PACKAGE = re.compile(
    rb"(?s)PK\x03\x04.{26}(?:\[Content_Types]|_rels/|docProps/|mimetype|(?:word|xl|ppt)/[\w/]*\.xml)"
)
_ZIP, _COMPOUND, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b\x08"
_SIGNATURES = {b"%PDF-1.": ".pdf", b"%PDF-2.": ".pdf", b"{\\rtf1": ".rtf"}
# Programs export web pages and mail under the suffixes of what will open them.
_EXPORTS = (".txt", ".doc", ".xls", ".msg")


def named(name: str, head: bytes) -> str:
    """The name, with the suffix of what the file is if it has another. `head` may be all of it."""
    return _with_suffix(name, _suffix(name, head))


def check(name: str, head: bytes) -> None:
    """Refuses what `named` has left under a suffix that is plainly wrong."""
    if _PAGE.match(head) and formats.needs_own_syntax(name):
        hint = (
            "If it is a site's sign-in or error page, download the file again. Else name it .html."
        )
        raise Unreadable("a web page, not what its name says", hint)
    if name.lower().endswith(".xls") and not head.startswith(_COMPOUND) and _OLD_XML.match(head):
        raise Unreadable("a workbook in the XML format of Excel 2003", "Save it as .xlsx.")


def is_packed(name: str, head: bytes) -> bool:
    """Many programs gzip their own formats, which are no documents."""
    is_meant = name.lower().endswith(".gz") or _is_bare(name) or formats.is_known(name)
    return head.startswith(_GZIP) and is_meant and not ARCHIVE.fullmatch(name)


def is_index(head: bytes) -> bool:
    """Thunderbird keeps one beside each mailbox, with scraps of mail that may be long deleted."""
    return head.startswith(b"// <!-- <mdb:mork")


def may_be_package(name: str, head: bytes) -> bool:
    """Whether it takes all of the file to tell, as for the formats of Office."""
    is_odd_zip = head.startswith(_ZIP) and not ARCHIVE.fullmatch(named(name, head))
    return is_odd_zip or head.startswith(_COMPOUND) or bool(_PACKAGE.match(head))


def package_named(name: str, data: bytes) -> str:
    suffix = isolation.call(f"{__name__}:_package_suffix", data)
    return _with_suffix(name, str(suffix)) if suffix else named(name, data)


def _package_suffix(data: bytes) -> str | None:
    import anydoc
    from olefile import OleFileIO

    if kind := anydoc.format_from_bytes(data):
        return ".xls" if kind == "xlsx" and data.startswith(_COMPOUND) else f".{kind}"
    try:
        return ".msg" if OleFileIO(io.BytesIO(data)).exists("__properties_version1.0") else None
    except OSError:
        return None


def _suffix(name: str, head: bytes) -> str | None:
    own = PurePath(name.lower()).suffix
    for signature, suffix in _SIGNATURES.items():
        if head.startswith(signature):
            return suffix
    if head.startswith(_ZIP):  # Many programs zip their own formats, which are no folders.
        return ".zip" if _is_bare(name) else None
    if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
        return ".tar"
    if head.startswith(files.UTF_16):
        head = head[:HEAD].decode("utf-16", "replace").encode()
    if maildirs.may_be_message(name) and (_ANY_MAIL.match(head) or SEPARATOR.match(head)):
        return ".eml"
    if own == ".eml":  # Some programs save one message with its separator.
        return ".mbox" if SEPARATOR.match(head) and _has_second_message(head) else None
    if formats.is_known(name) and own not in _EXPORTS:
        return None
    if SEPARATOR.match(head.lstrip()):
        return None if _PATCH.match(head) else ".mbox"
    if _SAVED_PAGE.match(head):
        return ".mhtml"
    if _MAIL.match(head):
        return ".eml"
    # Under any other suffix, a page is a template, whose code would be lost.
    is_page = _PAGE.match(head) or (own in (".doc", ".xls") and _TABLE.match(head))
    if is_page and (_is_bare(name) or own in _EXPORTS):
        return ".html"
    start = head[:_FIRST_LINES].removeprefix(BOM_UTF8).lstrip()
    if own == ".xls" and b"\0" not in start and start[:1] != b"<" and _SEPARATED.search(start):
        return ".tsv" if b"\t" in start else ".csv"
    return None


def _is_bare(name: str) -> bool:
    """Whether it has no suffix. The end of "report 1.2" is none."""
    return not any(map(str.isalpha, PurePath(name).suffix))


def _has_second_message(data: bytes) -> bool:
    return any(SEPARATOR.match(data, line.end()) for line in re.finditer(rb"[\r\n](?=From )", data))


def _with_suffix(name: str, suffix: str | None) -> str:
    true = name + (suffix or "")
    return name if _reader(true) == _reader(name) else true


def _reader(name: str) -> object:
    return formats.reader(name), not ARCHIVE.fullmatch(name), not MAILBOX.fullmatch(name)
