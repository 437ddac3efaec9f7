"""A path's flags. They are kept as JSON that has only those which were given."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ragsql.aliases import Json
from ragsql.ingest import readers
from ragsql.ingest.finding import places
from ragsql.ingest.readers.choice import Choice
from ragsql.ingest.readers.document import RecordFields


@dataclass(frozen=True)
class Recipe:
    """The flags that are in force, with defaults for the others."""

    metadata: Json = field(default_factory=dict)
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    records: Json = field(default_factory=dict)
    uri_prefix: str | None = None
    ocr: str = "auto"
    images: bool = False
    follow_links: bool = False
    prune: bool = True

    @cached_property
    def choice(self) -> Choice:
        return Choice(self.include, self.exclude, self.images)

    @cached_property
    def fields(self) -> RecordFields | None:
        given: Json = {k: tuple(v) if isinstance(v, list) else v for k, v in self.records.items()}
        return RecordFields(**given) if any(given.values()) else None

    def digest(self, name: str | None) -> bytes:
        """Of all that bears on what a file of this name gives. A web page's may be any."""
        parts: list[object] = [self.metadata, repr(self.fields), self.ocr == "auto"]
        if fields := self.fields:
            parts += filter(None, [fields.date_order, fields.decimal_mark])
        if name is None or readers.is_container(name) or readers.is_mail(name):
            parts += [self.include, self.exclude, self.images]
        elif self.choice.insists_on(name):
            parts.append("may hold secrets")
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()


def combined(old: Json, new: Json) -> Json:
    """Exclusions and keys of metadata add up. Any other flag replaces its old value."""
    both = old | new
    for key in {"metadata", "records"} & old.keys() & new.keys():
        both[key] = old[key] | new[key]
    if "exclude" in old and "exclude" in new:  # The last pattern that matches decides.
        kept = [pattern for pattern in old["exclude"] if pattern not in new["exclude"]]
        both["exclude"] = kept + new["exclude"]
    return both


def exactly(inner: str) -> str:
    """The pattern that matches one place."""
    return "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", inner)


def with_places_as_patterns(flags: Json, folder: str) -> Json:
    """A shell completes a place from the current folder, where a pattern counts from the path."""

    def pattern(typed: str) -> str:
        place = os.path.realpath(typed)
        is_meant = os.path.exists(place) and not os.path.exists(f"{folder}/{typed}")
        is_inside = place != folder and places.is_within(place, folder)
        return exactly(places.inner(folder, place)) if is_meant and is_inside else typed

    return flags | {
        key: [*map(pattern, flags[key])] for key in {"include", "exclude"} & flags.keys()
    }


def seen_from_above(flags: Json, inner: str) -> Json:
    """The flags of the folder `inner`, with their patterns as a folder above it must write them."""

    def moved(pattern: str) -> str:
        sign, pattern = _signed(pattern)
        between = "/" if "/" in pattern.rstrip("/") else "/**/"
        pattern = "*/" if pattern.lstrip("/") == "**/" else pattern  # Not the folder itself.
        return sign + exactly(inner) + between + pattern.lstrip("/")

    lists = {"include", "exclude"} & flags.keys() if inner else ()
    return flags | {key: [*map(moved, flags[key])] for key in lists}


def seen_from_below(flags: Json, inner: str) -> Json:
    """The reverse, for a folder that leaves. A pattern is kept as it is unless it leads there."""

    def moved(pattern: str) -> str:
        sign, rest = _signed(pattern)
        for way in (exactly(inner)[1:] + "/", inner + "/"):
            if rest.lstrip("/").startswith(way):
                return f"{sign}/{rest.lstrip('/').removeprefix(way) or '**'}"
        return pattern

    lists = {"include", "exclude"} & flags.keys() if inner else ()
    return flags | {key: [*map(moved, flags[key])] for key in lists}


def _signed(pattern: str) -> tuple[str, str]:
    return "!" * pattern.startswith("!"), pattern.removeprefix("!").removeprefix("./")
