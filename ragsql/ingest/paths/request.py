"""What an ingest is asked to do, checked before anything is touched."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Literal, TypedDict

from ragsql.aliases import Json, Progress
from ragsql.errors import UsageError, require
from ragsql.ingest import readers
from ragsql.ingest.finding import places, walk
from ragsql.ingest.paths.flags import Recipe
from ragsql.ingest.readers.document import RecordFields
from ragsql.text import storable

log = logging.getLogger(__name__)

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class IngestOptions(TypedDict, total=False):
    # A path remembers these. None, like nothing, leaves it as it was.
    metadata: Json | None  # For every document. It beats front matter.
    include: Sequence[str] | None
    exclude: Sequence[str] | None
    records: RecordFields | None
    uri_prefix: str | None
    ocr: Literal["auto", "off"] | None
    images: bool | None
    follow_links: bool | None
    prune: bool | None
    # These are for one run.
    reset: bool
    mirror: bool
    dry_run: bool
    yes: bool
    prune_all: bool
    ask: Callable[[str], bool] | None
    embedder: str | None
    language: str | None
    progress: Progress | None


@dataclass(frozen=True)
class Request:
    places: list[str] | None  # None stands for all that the collection remembers.
    flags: Json
    options: IngestOptions
    # A watch repeats a request. That names nothing anew, and looks at the files that changed.
    is_repeat: bool = False
    changed: set[str] | None = None

    @staticmethod
    def of(paths: Paths | None, options: IngestOptions) -> "Request":
        if unknown := options.keys() - IngestOptions.__optional_keys__:
            raise TypeError(f"unknown option {unknown.pop()!r}")
        flags = _flags(options)
        if paths is None and (flags or options.get("reset") or options.get("mirror")):
            raise UsageError("flags belong to a path", "Name the path that they are for.")
        named = None if paths is None else [*dict.fromkeys(map(_existing, _listed(paths)))]
        if options.get("mirror") and len(named or ()) != 1:
            raise UsageError("--mirror takes one folder", "Give each its own run and prefix.")
        return Request(named, flags, options)

    @cached_property
    def named(self) -> dict[str, str]:
        """What it names anew, as that is remembered and as it was typed, with any password."""
        typed = () if self.is_repeat else self.places or ()
        return {located(at) if places.is_address(at) else at: at for at in typed}

    def allows(self, doubt: str, question: str, flag: Literal["yes", "prune_all"] = "yes") -> bool:
        """Whether to go on with something doubtful. Where nobody can be asked, it takes a flag."""
        if self.options.get(flag):
            return True
        if self.options.get("dry_run"):
            log.warning("A real run asks first. %s", doubt)
            return True
        ask = None if self.options.get("yes") else self.options.get("ask")
        return bool(ask and ask(f"{doubt} {question}"))


def located(path: str | os.PathLike[str]) -> str:
    """A path or an address as a collection remembers it."""
    if not places.is_address(given := os.fspath(path)):
        return places.absolute(given)
    from ragsql.ingest.finding.fetching import parsed

    return str(parsed(given).copy_with(userinfo=b""))


def _existing(path: str) -> str:
    """An address keeps its password here, for this run alone."""
    if places.is_address(path):
        located(path)
        return path
    if not path:  # As an unset variable gives, and it would stand for the current folder.
        raise UsageError("a path is empty", "For the current folder, write a dot.")
    location = path
    try:
        if os.path.isdir(location := located(path)):
            os.scandir(location).close()
        os.stat(location)
    except OSError as error:
        raise walk.explanation(location, error) from error
    return location


def _flags(options: IngestOptions) -> Json:
    given: Json = {field.name: options.get(field.name) for field in fields(Recipe)}
    if given["ocr"] not in (None, "auto", "off"):
        raise UsageError(f"ocr can't be {given['ocr']!r}", 'Pass "auto" or "off".')
    require(str, uri_prefix=given["uri_prefix"])
    require(RecordFields, records=given["records"])
    records = asdict(given["records"] or RecordFields())
    given |= {
        "metadata": readers.check_metadata(given["metadata"] or {}),
        "include": _listed(given["include"] or ()),
        "exclude": _listed(given["exclude"] or ()),
        "records": {key: value for key, value in records.items() if value},
    }
    flags = storable({key: value for key, value in given.items() if value not in (None, [], {})})
    _ = Recipe(**flags).choice  # It refuses a bad pattern.
    return flags


def _listed(one_or_many: Paths) -> list[str]:
    is_one = isinstance(one_or_many, str | os.PathLike)
    return [os.fspath(item) for item in ([one_or_many] if is_one else one_or_many)]  # type: ignore
