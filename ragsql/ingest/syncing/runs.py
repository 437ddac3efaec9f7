"""One ingest, from top to bottom."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict

from ragsql.ingest.finding import places
from ragsql.ingest.paths.memory import Memory, Root, this_machine
from ragsql.ingest.paths.naming import Naming, nothing_remembered
from ragsql.ingest.paths.request import Request, located
from ragsql.ingest.paths.rows import File
from ragsql.ingest.report import IngestReport
from ragsql.ingest.syncing import pruning, upgrade
from ragsql.ingest.syncing.account import Account, Task, enclosing
from ragsql.ingest.syncing.folders import Folder
from ragsql.ingest.syncing.intake import Intake, Meter
from ragsql.ingest.syncing.stores import Rehearsal, Store, Storing
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection


def run(collection: Collection, request: Request) -> IngestReport:
    options, report = request.options, IngestReport()
    is_dry, exists = options.get("dry_run"), collection.exists()
    if request.places is None and not exists:
        raise nothing_remembered(collection)
    if not is_dry:
        collection.ensure(options.get("embedder"), options.get("language"))
    if is_stored := exists or not is_dry:
        collection.rows(sql.require_no_source)
    language = collection.setup().language if is_stored else options.get("language") or "english"

    memory = Memory(collection.for_upkeep(), is_stored)
    store: Store = Rehearsal(memory, report) if is_dry else Storing(memory, report)
    accounts = _accounts(memory, Naming(memory, request, report).roots(), report)
    with ExitStack() as hosts:
        tasks: list[Task] = []
        for account in accounts:
            found = list(_tasks(account, memory, request, report, hosts))
            tasks += upgrade.allowed(account, found, memory, request, language)
        tasks.sort(key=lambda task: -task.modified)
        meter = Meter(options.get("progress"), sum(task.work for task in tasks))
        with store.taking(tasks, meter) as sink:
            intake = Intake(sink, report, meter, language)
            for task in tasks:
                intake.take(task)
    for account in accounts:
        store.prune(account, pruning.allowed(account, request))
        _close(account)
    store.finish(accounts)
    report.failed.sort(key=lambda problem: _file_of(problem.uri, memory))
    return report


def _file_of(uri: str, memory: Memory) -> str:
    return next((up for up in enclosing(uri) if up in memory.files), uri)


def _accounts(memory: Memory, roots: list[Root], report: IngestReport) -> list[Account]:
    owned = memory.files_by_path()
    paths = dict.fromkeys(root.path for root in roots)
    accounts = {path: Account(path, owned[path.location], report) for path in paths}
    for root in roots:
        accounts[root.path].roots.append(root)
    return list(accounts.values())


def _tasks(
    account: Account, memory: Memory, request: Request, report: IngestReport, hosts: ExitStack
) -> Iterator[Task]:
    if places.is_address(address := account.path.location):
        from ragsql.ingest.finding.fetching import Host
        from ragsql.ingest.syncing.sites import Site

        typed = [at for at in request.places or () if located(at) == address]  # With its password.
        host = hosts.enter_context(closing(Host([*typed, address][0])))
        yield from Site(account.roots[0], account, memory, host).tasks(is_named=bool(typed))
        return
    stored, starts = defaultdict[str, list[File]](list), {root.location for root in account.roots}
    for file in account.files:
        ups = [address] if address in starts else places.upwards(str(file.location))
        stored[next((up for up in ups if up in starts), "")].append(file)
    for root in account.roots:
        yield from Folder(root, account, memory, request, report).tasks(stored[root.location])


def _close(account: Account) -> None:
    """Notes the run in its path. What was not looked at again keeps what the last run found."""
    path = account.path
    parts = {root.uri(root.location) for root in account.roots}
    is_whole = any(root.location == path.location for root in account.roots)

    def is_elsewhere(uri: str) -> bool:
        return not is_whole and parts.isdisjoint(enclosing(uri))

    skipped = {problem.uri: asdict(problem) for problem in account.skipped}
    for old in path.skipped:
        if old["uri"] not in skipped and not account.unchanged.isdisjoint(enclosing(old["uri"])):
            account.skip(**old)
    path.failed = [p for p in path.failed if is_elsewhere(p["uri"])] + [
        *map(asdict, account.failed)
    ]
    path.skipped = [p for p in path.skipped if is_elsewhere(p["uri"])]
    path.skipped += map(asdict, account.skipped)
    path.machine = this_machine()
    if is_whole and not account.is_unsettled:
        path.unknown_before = None
