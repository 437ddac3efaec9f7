"""One ingest, from top to bottom."""

import logging
from contextlib import closing, suppress
from dataclasses import asdict

from ragsql.ingest.paths.memory import Memory, OutdatedError, Root, this_machine
from ragsql.ingest.paths.naming import Naming, nothing_remembered
from ragsql.ingest.paths.request import IngestOptions, Request
from ragsql.ingest.report import IngestReport
from ragsql.ingest.syncing import pruning, upgrade
from ragsql.ingest.syncing.account import Account, enclosing
from ragsql.ingest.syncing.intake import Intake, Meter
from ragsql.ingest.syncing.preview import Preview
from ragsql.ingest.syncing.stores import DryRun, Store, Storing
from ragsql.ingest.syncing.survey import Survey
from ragsql.ingest.upkeep.reembed import reembed
from ragsql.settings import MULTILINGUAL_EMBEDDER
from ragsql.storage import languages
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)

_TRIES = 20  # Each but the last has lost a race with another run, which goes on.
_CHUNK_BYTES = 600  # Roughly. An ingest's progress is in bytes.


def run(collection: Collection, request: Request) -> IngestReport:
    for _ in range(_TRIES - 1):
        with suppress(OutdatedError):
            return _run(collection, request)
    return _run(collection, request)


def _run(collection: Collection, request: Request) -> IngestReport:
    options, report = request.options, IngestReport()
    is_dry, exists = options.get("dry_run"), collection.exists()
    if not exists and (request.places is None or request.is_repeat):
        raise nothing_remembered(collection)
    is_open = not exists and not options.get("embedder")  # The documents will choose it.
    if not is_dry and is_open:
        collection.require_creatable()
    elif not is_dry:
        collection.ensure(options.get("embedder"), options.get("language"))
    if is_stored := exists or not (is_dry or is_open):
        collection.require_unfollowed()
    language = collection.setup().language if is_stored else options.get("language") or "english"

    memory = Memory(collection.for_upkeep(), is_stored)
    accounts = _accounts(memory, Naming(memory, request, report).roots(), report)
    with (
        closing(Survey(memory, request, report)) as survey,
        closing(Preview(language.lower())) as reader,
    ):
        found = {account: list(survey.tasks(account)) for account in accounts}
        tasks = sorted(upgrade.allowed(found, memory, request, language), key=lambda t: -t.modified)
        if is_open:
            chosen = languages.choose_embedder(collection, reader.languages(tasks), bool(is_dry))
            if not (is_dry or collection.ensure(language=options.get("language"), default=chosen)):
                raise OutdatedError("another run has made the collection", "Run this again.")
        store: Store = DryRun(report) if is_dry else Storing(memory, report)
        meter = Meter(options.get("progress"), sum(task.work for task in tasks))
        with store.taking(tasks, meter) as sink:
            intake = Intake(sink, report, meter, reader)
            for task in tasks:
                intake.take(task)
    going = pruning.allowed(accounts, memory, request)
    for account in accounts:
        store.prune(account, {file: going[file] for file in account.leaving if file in going})
        _close(account)
    store.finish(accounts)
    report.failed.sort(key=lambda problem: _file_of(problem.uri, memory))
    if store.has_other_languages and not options.get("embedder"):
        _offer_switch(collection, options)
    return report


def _offer_switch(collection: Collection, options: IngestOptions) -> None:
    """Only a person's answer changes an embedder, and no flag stands in for that."""
    if not (advice := languages.advice(collection)):
        return
    ask, progress = None if options.get("yes") else options.get("ask"), options.get("progress")

    def in_bytes(done: float, total: float) -> None:
        if progress:
            progress(done * _CHUNK_BYTES, total * _CHUNK_BYTES)

    if not (ask and collection.is_owned()):
        log.warning("%s", advice)
    elif ask(f"{advice.problem}. Switch to the multilingual one? That embeds everything again."):
        reembed(collection.for_upkeep(), MULTILINGUAL_EMBEDDER, in_bytes)
        log.info('Collection "%s" now has the multilingual embedder.', collection.name)
    else:
        log.info("To switch later, run: %s", advice.command)


def _file_of(uri: str, memory: Memory) -> str:
    return next((up for up in enclosing(uri) if up in memory.files), uri)


def _accounts(memory: Memory, roots: list[Root], report: IngestReport) -> list[Account]:
    owned = memory.files_by_path()
    paths = dict.fromkeys(root.path for root in roots)
    accounts = {path: Account(path, owned[path.location], report) for path in paths}
    for root in roots:
        accounts[root.path].roots.append(root)
    return list(accounts.values())


def _close(account: Account) -> None:
    """Notes the run in its path. What was not looked at again keeps what the last run found."""
    path = account.path
    parts = {root.uri(root.location) for root in account.roots}
    is_whole = any(root.location == path.location for root in account.roots)

    def is_elsewhere(uri: str) -> bool:
        return not is_whole and parts.isdisjoint(enclosing(uri))

    skipped = {problem.uri for problem in account.skipped}
    for old in path.skipped:
        if old["uri"] not in skipped and not account.unchanged.isdisjoint(enclosing(old["uri"])):
            account.skip(**old)
    path.failed = [p for p in path.failed if is_elsewhere(p["uri"])]
    path.failed += map(asdict, account.failed)
    path.skipped = [p for p in path.skipped if is_elsewhere(p["uri"])]
    path.skipped += map(asdict, account.skipped)
    path.machine = this_machine()
    path.settled_size = account.documents
    if is_whole and not account.is_unsettled:
        path.unknown_before = path.settled_size = None
