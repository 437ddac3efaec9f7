"""What the converter misses in a zipped format: title, headers, powers and slide numbers."""

import io
import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from html import unescape
from itertools import count

from ragsql.ingest.readers import files, powers
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.outline import label

SLIDE = "\ufdd1"  # Unicode keeps this for a program's own use. It starts a heading with a number.

_XML = (".xml", ".rels", ".opf", ".xhtml", ".html", ".htm")
_TITLE = re.compile(r"<dc:title\b[^<>]*>([^<]*)")
_TEMPLATE_TITLES = ("PowerPoint Presentation", "Word Document")
_WORD_MARGIN = re.compile(r"word/(header|footer)\d*\.xml")
_ODF_MARGIN = re.compile(r"(?s)<style:(header|footer)(?:-left|-first)?>(.*?)(?:</style:\1|\Z)")
_UNSEEN = re.compile(
    r"(?s)<(w:instrText|w:delText|mc:Fallback|wp:posOffset|wp:align)\b[^<>]*+(?<!/)>.*?(?:</\1>|\Z)"
)
_PPTX_START = re.compile(r"<p:spTree>(?s:(?:(?!<p:spTree>).)*?(?:</p:grpSpPr>|<p:grpSpPr/>))?")
_PPTX_MARK = (
    '<p:sp><p:nvSpPr><p:nvPr><p:ph type="title"/></p:nvPr></p:nvSpPr>'
    "<p:txBody><a:p><a:r><a:t>{}</a:t></a:r></a:p></p:txBody></p:sp>"
)
_ODP_START = re.compile(r"<draw:page\s[^<>]*(?<!/)>")
_ODP_MARK = (
    '<draw:frame presentation:class="title">'
    "<draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>"
)


@dataclass(frozen=True)
class Package:
    data: bytes  # For the converter, with the marks in it.
    title: str | None = None
    margins: list[str] = field(default_factory=list)  # Each line of its headers and footers, once.


def prepared(data: bytes) -> Package:
    if not data.startswith(b"PK"):
        return Package(powers.in_rtf(data) if data.startswith(b"{\\rtf") else data)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check(archive)
        parts = {
            name: archive.read(name).decode(errors="surrogateescape")
            for name in archive.namelist()
            if name.endswith(_XML)
        }
        marked = {name: powers.in_xml(text) for name, text in parts.items()}
        _number_slides(marked)
        if marked != parts:
            data = _rewritten(archive, marked)
    return Package(data, _title(parts), _margins(marked))


def _check(archive: zipfile.ZipFile) -> None:
    files.check_unpacked(sum(member.file_size for member in archive.infolist()), "Split it.")
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise Unreadable("encrypted", "Save a copy without the password.")


def _rewritten(archive: zipfile.ZipFile, parts: dict[str, str]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            text = parts.get(name)
            copy.writestr(
                name, text.encode(errors="surrogateescape") if text else archive.read(name)
            )
    return buffer.getvalue()


def _title(parts: dict[str, str]) -> str | None:
    for name, text in parts.items():
        is_properties = name in ("docProps/core.xml", "meta.xml") or name.endswith(".opf")
        if is_properties and (found := _TITLE.search(text)) and found[1] not in _TEMPLATE_TITLES:
            return label(unescape(found[1])) or None
    return None


def _margins(parts: dict[str, str]) -> list[str]:
    margins = [text for name, text in parts.items() if _WORD_MARGIN.fullmatch(name)]
    if "<office:text" in parts.get("content.xml", ""):
        margins += [text for _, text in _ODF_MARGIN.findall(parts.get("styles.xml", ""))]
    spaced = re.sub(r"<(?:w|text):(?:p?tab|br|s|line-break)\b[^<>]*>", " ", "".join(margins))
    lines = (
        " ".join(unescape(re.sub(r"<[^<>]*>", "", paragraph)).split())
        for paragraph in re.split(r"</(?:w|text):p>", _UNSEEN.sub("", spaced))
    )
    return [line for line in dict.fromkeys(lines) if not re.fullmatch(r"\W*+\d{0,3}\W*", line)]


def _number_slides(parts: dict[str, str]) -> None:
    numbers = (f"{SLIDE}{number}" for number in count(1))
    if "<office:presentation" in (content := parts.get("content.xml", "")):
        parts["content.xml"] = _ODP_START.sub(
            lambda page: page[0] + _ODP_MARK.format(next(numbers)), content
        )
    relations = re.findall(
        r"<Relationship\s[^<>]*>", parts.get("ppt/_rels/presentation.xml.rels", "")
    )
    targets = dict(map(_relation, relations))
    for id in re.findall(r'<p:sldId\s[^<>]*?:id="([^"]*)"', parts.get("ppt/presentation.xml", "")):
        name = posixpath.normpath(posixpath.join("/ppt", targets.get(id, ""))).lstrip("/")
        mark = r"\g<0>" + _PPTX_MARK.format(next(numbers))
        if name in parts:
            parts[name] = _PPTX_START.sub(mark, parts[name], count=1)


def _relation(tag: str) -> tuple[str, str]:
    attributes = dict(re.findall(r'\b(\w+)="([^"]*)"', tag))
    return attributes.get("Id", ""), attributes.get("Target", "")
