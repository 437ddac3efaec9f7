"""From a request to the roots that a run reads. On the way, the named paths are remembered."""

import logging
import os
import shlex
from dataclasses import replace
from pathlib import Path

from ragsql.errors import Error
from ragsql.ingest.finding import places, walk
from ragsql.ingest.paths import flags, mirrors, moves
from ragsql.ingest.paths.memory import Memory, Root, this_machine
from ragsql.ingest.paths.request import Request
from ragsql.ingest.paths.rows import StoredPath
from ragsql.ingest.report import IngestReport, Problem
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)


class Naming:
    def __init__(self, memory: Memory, request: Request, report: IngestReport) -> None:
        self._memory, self._request, self._report = memory, request, report
        self._is_mirror = request.options.get("mirror", False)
        self._waiting: set[str] = set()  # Paths that stay as they are until a question is answered.

    def roots(self) -> list[Root]:
        memory, request = self._memory, self._request
        if request.places is None:
            starts, named = self._remembered_here(), []
        elif request.is_repeat:
            starts = named = [at for at in request.places if memory.above(at)]
        else:
            starts = named = list(request.named)
        held = set() if self._is_mirror else self._follow_moves(starts)
        starts = [at for at in starts if at not in held and at not in memory.apart.maps[0]]
        if request.named:
            for at in sorted(starts):
                self._name(at)
            self._absorb(set(starts))
        starts = [at for at in starts if memory.above(at)]  # Another may have moved.
        memory.assign_owners()
        return self._with_inner_paths(set(starts), set(named))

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

    def _follow_moves(self, starts: list[str]) -> set[str]:
        """Looks for lost paths in these places. Returns those of them that have to wait."""
        memory, machine = self._memory, this_machine()
        local = [at for at in starts if not places.is_address(at)]
        new = [at for at in local if at not in memory.paths]
        ours = {at for at, p in memory.paths.items() if p.machine == machine and not p.other_role}
        lost = [
            path
            for at, path in sorted(memory.paths.items())
            if (new or at in ours)
            and not places.is_address(at)
            and (places.is_vacant(at) or places.is_diverted(at))
        ]
        if not lost:
            return set()
        roots = [*map(self._root_to_be, local)]
        found, held = moves.found(memory, lost, roots), set[str]()
        moved = {old: place for old, place in found.items() if old in ours}
        for old, place in moved.items():
            log.info("%s has moved to %s.", *map(places.as_text, (old, place)))
        for old, place in found.items() - moved.items():
            doubled = {
                at for at in new if places.is_within(place, at) or places.is_within(at, place)
            }
            if doubled - held and not self._may_double(memory.paths[old], place):
                held |= doubled
        if moved:
            moves.relocate(memory, moved)
        # The path around one of these would read its files without its flags.
        flagged = [
            p for p in lost if p.flags and p.location in ours and memory.above(p.location)[1:]
        ]
        for old, place in moves.lookalikes(memory, flagged, roots if flagged else []).items():
            self._ask_if_moved(memory.paths[old], place)
        return held

    def _ask_if_moved(self, path: StoredPath, place: str) -> None:
        memory, old = self._memory, path.location
        doubt = f"{old} had flags of its own and is gone, and {place} looks like it."
        if self._request.allows(doubt, "Is it the same?"):
            return moves.relocate(memory, {old: place})
        memory.apart[place] = path
        self._waiting.add(old)
        flag = memory.collection.flag
        fix = (
            f"If it is the same, run: ragsql paths move {shlex.join([old, place])} {flag}\n"
            f"If not, run: ragsql paths forget {shlex.quote(old)} {flag}"
        )
        return self._report.failed.append(
            Problem(*map(places.as_text, (place, f"held back. {doubt} {fix}")))
        )

    def _may_double(self, path: StoredPath, place: str) -> bool:
        command = ["ragsql", "paths", "move", path.location, place]
        doubt = (
            f"The files of {place} are stored already, from {path.location} on "
            f"{path.machine or 'another machine'}. If it is the same, run: "
            f"{shlex.join([*command, '-c', self._memory.collection.name])}"
        )
        if self._request.allows(doubt, "\nOr store them a second time?"):
            return True
        reason = places.as_text(f"held back. {doubt}\nTo store them a second time, add --yes.")
        self._report.failed.append(Problem(places.as_text(place), reason))
        return False

    def _root_to_be(self, at: str) -> Root:
        return self._memory.root(at, StoredPath(at, self._request.flags))

    def _name(self, at: str) -> None:
        """Gives a place the request's flags. Within a path, it may need no row of its own."""
        memory, given = self._memory, flags.with_places_as_patterns(self._request.flags, at)
        is_reset = self._request.options.get("reset")
        if not ("uri_prefix" in given or is_reset or memory.above(at)):
            mirrors.refuse_former_place(memory, at)
        if self._is_mirror:
            mirrors.take_over(memory, self._root_to_be(at))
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
            if named.isdisjoint(places.upwards(at)) or len(above := memory.above(at)) < 2:
                continue
            outer = above[1]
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
            if not is_idle or walk.is_read_only_if_named(Path(at), Path(outer.location), choice):
                memory.paths[at] = path

    def _with_inner_paths(self, starts: set[str], named: set[str]) -> list[Root]:
        memory, roots = self._memory, list[Root]()
        mirrored = mirrors.Mirrors(memory)
        inner = {at for at in memory.paths if not starts.isdisjoint(places.upwards(at))}
        for at in sorted((starts | inner) - self._waiting - memory.apart.maps[0].keys()):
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
    between = [up for up in places.upwards(at) if up != at and places.is_within(up, owner)]
    return not starts.isdisjoint([*between, *places.upwards(owner)])
