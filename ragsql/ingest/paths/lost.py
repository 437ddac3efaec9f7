"""What a run does about paths that are not where they were: follow them, or ask."""

import logging
import shlex

from ragsql.ingest.finding import places
from ragsql.ingest.paths import moves
from ragsql.ingest.paths.memory import Memory, this_machine
from ragsql.ingest.paths.request import Request
from ragsql.ingest.paths.rows import StoredPath
from ragsql.ingest.report import IngestReport, Problem

log = logging.getLogger(__name__)


class LostPaths:
    def __init__(self, memory: Memory, request: Request, report: IngestReport) -> None:
        self._memory, self._request, self._report = memory, request, report

    def look_in(self, starts: list[str]) -> None:
        """Moves those that it finds in these places. What is in doubt goes to `memory.waiting`."""
        memory, machine = self._memory, this_machine()
        local = [at for at in starts if not places.is_address(at)]
        new = [at for at in local if at not in memory.paths]
        ours = {at for at, p in memory.paths.items() if p.machine == machine and not p.other_role}
        lost = [p for at, p in sorted(memory.paths.items()) if (new or at in ours) and _is_lost(at)]
        if not lost:
            return
        roots = [memory.root(at, StoredPath(at, self._request.flags)) for at in local]

        found = moves.found(memory, lost, roots)
        for old, place in found.items():
            if old in ours:
                log.info("%s has moved to %s.", *map(places.as_text, (old, place)))
            else:
                self._ask_if_doubled(memory.paths[old], place, new)
        moves.relocate(memory, {old: place for old, place in found.items() if old in ours})

        # The path around one of these would read its files without its flags.
        if flagged := [
            p for p in lost if p.flags and p.location in ours and memory.outer(p.location)
        ]:
            for old, place in moves.lookalikes(memory, flagged, roots).items():
                self._ask_if_moved(old, place)

    def _ask_if_doubled(self, path: StoredPath, place: str, new: list[str]) -> None:
        named = {at for at in new if places.is_within(place, at) or places.is_within(at, place)}
        doubt = (
            f"The files of {place} are stored already, from {path.location} on "
            f"{path.machine or 'another machine'}. {self._how_to_move(path.location, place)}\n"
        )
        is_open = bool(named - self._memory.waiting)
        if is_open and not self._request.allows(doubt, "Or store them a second time?"):
            self._hold(named, place, f"{doubt}To store them a second time, add --yes.")

    def _ask_if_moved(self, old: str, place: str) -> None:
        doubt = f"{old} had flags of its own and is gone, and {place} looks like it."
        if self._request.allows(doubt, "Is it the same?"):
            moves.relocate(self._memory, {old: place})
        else:
            forget = f"ragsql paths forget {shlex.quote(old)} {self._memory.collection.flag}"
            advice = f"{self._how_to_move(old, place)}\nIf not, run: {forget}"
            self._hold({old, place}, place, f"{doubt} {advice}")

    def _how_to_move(self, old: str, place: str) -> str:
        words = f"{shlex.join([old, place])} {self._memory.collection.flag}"
        return f"If it is the same, run: ragsql paths move {words}"

    def _hold(self, waiting: set[str], place: str, reason: str) -> None:
        self._memory.waiting |= waiting
        self._report.failed.append(Problem(*map(places.as_text, (place, f"held back. {reason}"))))


def _is_lost(location: str) -> bool:
    is_local = not places.is_address(location)
    return is_local and (places.is_vacant(location) or places.is_diverted(location))
