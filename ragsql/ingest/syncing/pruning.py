"""Which documents a run may delete."""

from collections import defaultdict

from ragsql.ingest.finding import places
from ragsql.ingest.paths.memory import Memory
from ragsql.ingest.paths.request import Request
from ragsql.ingest.paths.rows import File
from ragsql.ingest.syncing.account import FEW, Account, enclosing, examples

_HELD = "it is gone or left out, and not deleted yet"


def allowed(accounts: list[Account], memory: Memory, request: Request) -> dict[File, set[str]]:
    """Those of the leaving places whose documents go. The others are held back, and marked.

    A path is judged together with those inside it, and then by itself.
    """
    families = defaultdict[str, list[Account]](list)
    for account in accounts:
        families[memory.above(account.path.location)[-1].location].append(account)
    going: dict[File, set[str]] = {}
    for family in families.values():
        is_mass = _is_mass(_lost(family), family)
        for group in [family] if is_mass else ([account] for account in family):
            going |= _allowed(group, request)
    return going


def _allowed(group: list[Account], request: Request) -> dict[File, set[str]]:
    first, at = group[0], places.as_text(group[0].path.location)
    leaving = {file: gone for account in group for file, gone in account.leaving.items()}
    secrets = {uri for account in group for uri in account.secrets}
    certain = {
        file: {place for place in gone if not secrets.isdisjoint(enclosing(file.uri + place))}
        for file, gone in leaving.items()
    }
    if _is_mass(sum(map(len, certain.values())), group):
        certain = {file: set() for file in leaving}
    unsure = [file.uri + place for file, gone in leaving.items() for place in gone - certain[file]]
    effect = f"This run would delete {examples(unsure, 'document')}"
    empty = next((account.empty for account in group if account.empty), None)

    if not unsure:
        return leaving
    if empty or _is_mass(_lost(group), group):
        size = sum(account.documents for account in group)
        cause = f"{places.as_text(empty)} is empty" if empty else f"{at} had {size:,} documents"
        doubt, fix = f"{cause}. {effect}.", "If that is meant, add --prune-all."
        if request.allows(doubt, "Delete?", "prune_all"):
            return leaving
    elif first.path.unknown_before:
        doubt = f"{effect}, which an old flag of {at} may have kept."
        fix = "Add that flag, such as --follow-links or --no-prune, or else --yes."
        if request.options.get("prune_all") or request.allows(doubt, "Delete?"):
            return leaving
    else:
        return leaving

    first.fail(at, f"held back. {doubt} {fix}")
    for account in group:
        account.is_unsettled = True
        for file, gone in account.leaving.items():
            held = (place for place in gone if not file.documents[place].stale_reason)
            account.stale |= {file.uri + place: _HELD for place in held}
    return {file: gone for file, gone in certain.items() if gone or not leaving[file]}


def _lost(group: list[Account]) -> int:
    """How many documents would go, less those whose files were only renamed."""
    return sum(
        len(gone)
        for account in group
        for file, gone in account.leaving.items()
        if file not in account.renamed
    )


def _is_mass(documents: int, group: list[Account]) -> bool:
    return documents > max(FEW, sum(account.documents for account in group) / 2)
