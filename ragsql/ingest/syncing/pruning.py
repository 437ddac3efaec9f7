"""Which of a path's documents a run may delete."""

from ragsql.ingest.finding import places
from ragsql.ingest.paths.request import Request
from ragsql.ingest.paths.rows import File
from ragsql.ingest.syncing.account import Account, enclosing, examples

FEW = 10  # Deleting no more than these never counts as a mass deletion.


def allowed(account: Account, request: Request) -> dict[File, set[str]]:
    """Those of the leaving places whose documents go. The others are held back, and marked."""
    leaving, at = account.leaving, places.as_text(account.path.location)
    secret = {
        file: {p for p in gone if not account.secrets.isdisjoint(enclosing(file.uri + p))}
        for file, gone in leaving.items()
    }
    lost = [f.uri + p for f, gone in leaving.items() if f not in account.renamed for p in gone]
    unsure = [file.uri + place for file, gone in leaving.items() for place in gone - secret[file]]
    doubt = f"This run would delete {examples(lost or unsure, 'document')}"

    if account.is_empty or len(lost) > max(FEW, account.documents / 2):
        cause = "is empty. " if account.is_empty else f"has {account.documents:,} documents. "
        doubt, flag = f"{at} {cause}{doubt}.", "--prune-all"
        if request.allows(doubt, "Delete?", "prune_all"):
            return leaving
        if sum(map(len, secret.values())) > max(FEW, account.documents / 2):
            secret = {}
    elif account.path.unknown_before and unsure:
        doubt, flag = f"{doubt}, which an old flag of {at} may have kept.", "--yes"
        if request.options.get("prune_all") or request.allows(doubt, "Delete?"):
            return leaving
    else:
        return leaving

    account.fail(at, f"held back. {doubt} If that is meant, add {flag}.")
    account.is_unsettled = True
    for file, gone in leaving.items():
        for place in gone:
            if not file.documents[place].stale_reason:
                account.stale[file.uri + place] = "it is gone or left out, and not deleted yet"
    return {file: gone for file, gone in secret.items() if gone or not leaving[file]}
