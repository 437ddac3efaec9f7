"""From a request to the roots that a run reads. On the way, the named paths are remembered."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ragsql.errors import Error
from ragsql.ingest.finding import places, walk
from ragsql.ingest.paths import flags, mirrors, moves
from ragsql.ingest.paths.lost import LostPaths
from ragsql.ingest.paths.memory import Memory, Root, this_machine
from ragsql.ingest.paths.request import Request
from ragsql.ingest.paths.rows import StoredPath
from ragsql.ingest.readers.choice import Choice
from ragsql.ingest.report import IngestReport, Problem
from ragsql.storage.collection import Collection


class Naming:
    def __init__(self, memory: Memory, request: Request, report: IngestReport) -> None:
        self._memory, self._request, self._report = memory, request, report
        self._is_mirror = request.options.get("mirror", False)

    def roots(self) -> list[Root]:
        memory, request = self._memory, self._request
        if request.places is None:
            starts, named = self._remembered_here(), []
        elif request.is_repeat:
            starts = named = [at for at in self._meant(request.places) if memory.above(at)]
        else:
            starts = named = self._meant(list(request.named))
        lost = LostPaths(memory, request, self._report)
        if not self._is_mirror:
            lost.look_in(starts)
        if anew := (request.named.keys() & named) - memory.waiting:
            for at in sorted(anew):
                self._name(at)
            self._absorb(anew)
        if self._is_mirror:  # By now, it has taken over the paths inside it.
            lost.look_in(starts)
        starts = [at for at in starts if at not in memory.waiting and memory.above(at)]
        memory.assign_owners()
        return self._with_inner_paths(set(starts), set(named))

    def _meant(self, named: list[str]) -> list[str]:
        """A shell turns `folder/*` into many names, and those let in no more than the folder."""
        memory, meant = self._memory, []
        siblings = Counter(os.path.dirname(at) for at in named if not places.is_address(at))
        for at in named:
            is_one_of_many = siblings[os.path.dirname(at)] > 1 and at not in memory.paths
            if is_one_of_many and (reason := self._objection(Path(at))):
                self._report.skipped.append(Problem(places.as_text(at), reason))
            else:
                meant.append(at)
        return meant

    def _objection(self, path: Path) -> str | None:
        """Its folder counts as named, and so does an image, as in `scans/*.png`."""
        outer, choice = self._memory.outer(str(path)), Choice(images=True)
        top = Path(outer.location) if outer else path.parent
        if top != path.parent and walk.why_only_if_named(path.parent, top, choice):
            top = path.parent
        reason = walk.why_only_if_named(path, top, choice)
        if reason == walk.LINK:
            root = self._memory.root(str(path), StoredPath(str(path), self._request.flags))
            return None if root.recipe.follow_links else reason
        return reason

    def _remembered_here(self) -> list[str]:
        """A machine's name is only a hint, so a path is also here if its files are."""
        memory, here, machine = self._memory, dict[str, None](), this_machine()
        if not memory.paths and not self._request.is_repeat:
            raise nothing_remembered(memory.collection)
        owned = memory.files_by_path()
        for at, path in sorted(memory.paths.items()):
            if any(up in here for up in places.upwards(at)):
                continue
            if places.is_address(at):
                if self._request.changed is None:
                    here[at] = None
            elif _is_here(path, machine) or moves.is_at(at, path, owned[at]):
                here[at] = None
            else:
                self._report.skipped.append(Problem(places.as_text(at), "on another machine"))
        return list(here)

    def _name(self, at: str) -> None:
        """Gives a place the request's flags. Within a path, it may need no row of its own."""
        memory, given = self._memory, flags.with_places_as_patterns(self._request.flags, at)
        is_reset = self._request.options.get("reset")
        if not ("uri_prefix" in given or is_reset or memory.above(at)):
            mirrors.refuse_former_place(memory, at)
        if self._is_mirror:
            mirrors.take_over(memory, memory.root(at, StoredPath(at, given)))
        above, old = memory.above(at), memory.paths.get(at)
        path = replace(old) if old else StoredPath(at)
        if not old and (page := memory.files.get(at)) and page.location is None:
            if not (given or is_reset):
                return
            path.flags, page.path = above[0].flags, at  # A sitemap's page becomes a path.
            memory.keep_file(page)
        if not old and above:
            path.unknown_before = above[0].unknown_before
        if is_reset:
            path.flags, path.is_mirror = {}, self._is_mirror
            path.inherits = all(each is old for each in above)
        path.flags = flags.combined(path.flags, given)
        if not old or old.other_role or vars(path) != vars(old):
            memory.keep(path)

    def _absorb(self, named: set[str]) -> None:
        """Forgets each path, at or in the named places, that says no more than one around it."""
        memory = self._memory
        for at, path in sorted(memory.paths.items()):
            if named.isdisjoint(places.upwards(at)) or not (outer := memory.outer(at)):
                continue
            if path.unknown_before and not outer.ran_at:  # It may be what was named back then.
                outer.unknown_before = path.unknown_before
                memory.keep(outer)
                if "uri_prefix" in outer.flags and path.flags.pop("uri_prefix", None) is not None:
                    memory.keep(path)
            with_it = memory.root(at)
            del memory.paths[at]
            without = memory.root(at)
            if path.unknown_before or outer.unknown_before:  # A guess gives way to what is named.
                is_outer_named = not named.isdisjoint(places.upwards(outer.location))
                is_idle = outer.unknown_before and is_outer_named and _are_alike(with_it, without)
            else:
                # A folder that was a path of its own may be a drive of its own.
                is_drive = path.ran_at and os.path.isdir(at)
                is_idle = path.inherits and not (path.flags or path.is_mirror or is_drive)
            choice = without.recipe.choice
            if not is_idle or walk.why_only_if_named(Path(at), Path(outer.location), choice):
                memory.paths[at] = path

    def _with_inner_paths(self, starts: set[str], named: set[str]) -> list[Root]:
        memory, roots = self._memory, list[Root]()
        mirrored = mirrors.Mirrors(memory)
        inner = {at for at in memory.paths if not starts.isdisjoint(places.upwards(at))}
        for at in sorted((starts | inner) - memory.waiting):
            root, where = memory.root(at), places.as_text(at)
            if not self._is_mirror and (mirror := mirrored.owner(root.own_prefix)):
                if at in named:
                    raise mirrors.refusal(mirror)
                self._report.skipped.append(Problem(where, "needs --mirror"))
            elif at not in named and (role := root.path.other_role):
                reason = f'role "{role}" set this path up. To read it as this role, name it.'
                self._report.failed.append(Problem(where, reason))
            elif at in memory.paths or not _is_covered(at, root.path.location, starts):
                roots.append(root)
        return roots


def nothing_remembered(collection: Collection) -> Error:
    hint = f"Name one: ragsql ingest PATH {collection.flag}"
    return Error(f'collection "{collection.name}" remembers no path', hint)


def _is_here(path: StoredPath, machine: str) -> bool:
    """The upgrade could not tell which machine had stored a path."""
    return path.machine == machine or not (path.machine or places.is_vacant(path.location))


def _are_alike(one: Root, other: Root) -> bool:
    recipes = (replace(root.recipe, uri_prefix=root.own_prefix) for root in (one, other))
    return next(recipes) == next(recipes)


def _is_covered(at: str, owner: str, starts: set[str]) -> bool:
    """Whether the walk of another place, in the same path, comes by here."""
    return owner in starts or any(up in starts for up in places.upwards(at) if up != at)
