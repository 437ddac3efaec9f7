"""All the documents in a file, through archives, mailboxes, attachments and OCR."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ragsql.errors import Error, UnavailableError
from ragsql.ingest.readers import (
    archives,
    files,
    formats,
    isolation,
    kinds,
    limits,
    maildirs,
    secrets,
)
from ragsql.ingest.readers.choice import ARCHIVE, IMAGE, MAILBOX, Choice
from ragsql.ingest.readers.document import Document, Member, RecordFields
from ragsql.ingest.readers.errors import Skipped, Unfinished, Unreadable
from ragsql.ingest.readers.mail import trash
from ragsql.ingest.readers.metadata import iso
from ragsql.ingest.readers.outline import label, listed
from ragsql.local import tesseract

# A document, or why there is none, with what its uri has after the file's: "/inner.md" or "#id".
Found = tuple[str, Document | Error]

_HERE = __name__.rpartition(".")[0]


@dataclass
class Reading:
    """Of one file. `ocr_language` is the collection's, or None if OCR is off."""

    choice: Choice
    fields: RecordFields | None = None
    ocr_language: str | None = None
    start: int = 0  # In a mailbox, the messages that end by this offset have been read already.
    known: Collection[str] = ()  # Their places.
    holds_files: bool = False  # It has turned out to be an archive, a mailbox or a message.
    _members: int = 0
    _unpacked: int = 0

    def found(self, path: str, content: bytes | Path | Error, depth: int = 0) -> Iterator[Found]:
        """`path` is as the choice sees it. Only an archive or a mailbox may be left on disk."""
        if isinstance(content, Error):
            yield "", content
            return
        try:
            name, content = _identified(path, content)
            is_misnamed = formats.format_of(name) != formats.format_of(path)
            for place, found in self._of_kind(path, name, content, depth):
                if is_misnamed and isinstance(found, Document):
                    own = {"format": formats.format_of(name)}
                    found = replace(found, metadata=own | found.metadata)
                yield place, found
        except (Skipped, Unreadable) as error:
            yield "", error
        except Exception as error:  # Even a reader's own bug costs only its file.
            yield "", Unfinished(f"can't read it: {error!r}")

    def _of_kind(self, path: str, name: str, content: bytes | Path, depth: int) -> Iterator[Found]:
        """`name` ends in the suffix of what it is."""
        if formats.is_container(name) or formats.is_mail(name):
            if depth >= limits.NESTING:
                raise Unreadable(f"nested deeper than the limit of {limits.NESTING}", "Unpack it.")
            self.holds_files = True
        if ARCHIVE.fullmatch(name):
            return _distinct(self._archive(path, content, depth))
        if MAILBOX.fullmatch(name):
            return _distinct(self._mailbox(path, content, depth), () if depth else self.known)
        data = content if isinstance(content, bytes) else files.load(content)
        return self._file(path, name, data, depth)

    def _archive(self, path: str, source: bytes | Path, depth: int) -> Iterator[Found]:
        reader = f"{_HERE}.archives:members"
        for member in isolation.stream(reader, source, self.choice, path, depth=depth):
            self._members += 1
            self._unpacked += len(member.content) if isinstance(member.content, bytes) else 0
            archives.check_limits(self._members, self._unpacked)
            for place, found in self.found(f"{path}/{member.path}", member.content, depth + 1):
                if isinstance(found, Document):
                    found = replace(found, metadata=_own_facets(member) | found.metadata)
                yield f"/{member.path}{place}", found

    def _mailbox(self, path: str, source: bytes | Path, depth: int) -> Iterator[Found]:
        reader, start = f"{_HERE}.mail.mbox:messages", 0 if depth else self.start
        is_trash = trash.has_its_name(path)
        for message in isolation.stream(reader, source, start, is_trash, depth=depth):
            if not depth:  # Each message's archives have the limits to themselves.
                self._members = self._unpacked = 0
            *others, (_, found) = self.found(f"{path}.eml", message.content, depth + 1)
            # A message keeps its uri when others are taken out of the box.
            key = (isinstance(found, Document) and found.key) or message.path
            yield from ((f"#{key}{place}", other) for place, other in [*others, ("", found)])

    def _file(self, path: str, name: str, data: bytes, depth: int) -> Iterator[Found]:
        for document in formats.read_bytes(name, data, self.fields, self.choice.insists_on(path)):
            if formats.is_mail(name):
                yield from self._with_attachments(path, document, depth)
            elif document.scans:
                yield from self._with_scans(path, name, data, document)
            else:
                yield "" if document.key is None else f"#{document.key}", document

    def _with_attachments(self, path: str, message: Document, depth: int) -> Iterator[Found]:
        """Their text joins the message's, under their names. The message comes last."""
        fields, self.fields = self.fields, None
        sections, metadata = list(message.sections), dict(message.metadata)
        warnings = [message.warning]
        for attached in message.attachments:
            name = label(attached.path).replace("/", "_")
            reason = self.choice.without_patterns().objection(f"{path}/{name}")
            content = Skipped(reason) if reason else attached.content
            for place, found in self.found(f"{path}/{name}", content, depth + 1):
                if isinstance(found, Error):
                    yield f"/{name}{place}", found
                    continue
                sections += [
                    replace(part, headings=(name + place, *part.headings), line=None, anchor=None)
                    for part in found.sections
                ]
                warnings.append(found.warning and f"{name}{place}: {found.warning}")
                if pages := found.metadata.get("ocr_pages"):
                    metadata["ocr_pages"] = sorted({*pages, *metadata.get("ocr_pages", ())})
            metadata.setdefault("attachments", []).append(name)
        self.fields = fields
        message = replace(message, sections=sections, metadata=metadata, attachments=())
        yield "", replace(message, warning="; ".join(filter(None, warnings)) or None)

    def _with_scans(self, path: str, name: str, data: bytes, document: Document) -> Iterator[Found]:
        pages, is_image = document.scans, bool(IMAGE.fullmatch(name))
        if self.ocr_language is None:
            if is_image:
                raise Skipped("OCR is off")
            if not document.sections:
                raise Unreadable("no text: probably a scan", "Pass --ocr auto.")
            warning = f"OCR is off, and page {listed(pages)} may be scanned"
            yield "", replace(document, warning=warning)
            return
        try:
            recognised = isolation.run(
                f"{_HERE}.ocr:recognise",
                data,
                *(is_image, *tesseract.data_for(self.ocr_language)),
                extra_seconds=limits.OCR_SECONDS_PER_PAGE * len(pages),
            )
        except (UnavailableError, Unreadable) as error:
            if document.sections:
                yield "", document
            kind = Unreadable if type(error) is Unreadable else Unfinished
            raise kind(f"OCR failed: {error.message}", error.hint) from error
        if (reason := secrets.by_document(recognised)) and not self.choice.insists_on(path):
            raise Skipped(reason)
        if not recognised.sections and is_image:
            raise Skipped("no legible text" if recognised.warning else "no text")
        if not recognised.sections:
            raise Unreadable("no text found in it, even by OCR")
        if is_image and len(pages) == 1:
            sections = [replace(section, page=None) for section in recognised.sections]
            recognised = replace(recognised, sections=sections)
        yield "", recognised


def _identified(path: str, content: bytes | Path) -> tuple[str, bytes | Path]:
    """A name whose suffix says what the file is, and its content, unpacked if it is gzipped."""
    head = content if isinstance(content, bytes) else files.head(content, kinds.HEAD)
    if isinstance(content, bytes) and kinds.is_packed(path, head):
        path = path[: -len(".gz")] if path.lower().endswith(".gz") else path
        head = content = files.gunzip(content)
    if kinds.is_index(head):
        raise Skipped(maildirs.INDEX)
    if kinds.may_be_package(path, head):
        content = content if isinstance(content, bytes) else files.load(content)
        return kinds.package_named(path, content), content
    kinds.check(name := kinds.named(path, head), head)
    return name, content


def _own_facets(member: Member) -> dict[str, str]:
    """What would otherwise be the archive's."""
    return {"format": formats.format_of(member.path)} | (
        {"modified": iso(member.modified)} if member.modified else {}
    )


def _distinct(found: Iterator[Found], known: Collection[str] = ()) -> Iterator[Found]:
    """Two members may have one name."""
    seen = Counter[str]()
    for place, one in found:
        seen[place] += isinstance(one, Document)
        while (numbered := f"{place} ({seen[place]})" if seen[place] > 1 else place) in known:
            seen[place] += 1
        yield numbered, one
