"""Comparing each path of a run with the disk, or with its web site."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ragsql.ingest.finding import places
from ragsql.ingest.paths.memory import Memory
from ragsql.ingest.paths.mirrors import Mirrors
from ragsql.ingest.paths.request import Request
from ragsql.ingest.paths.rows import File
from ragsql.ingest.report import IngestReport
from ragsql.ingest.syncing.account import Account, Task
from ragsql.ingest.syncing.folders import Folder

if TYPE_CHECKING:
    from ragsql.ingest.finding.fetching import Host


class Survey:
    """Its tasks can load their pages until it is closed."""

    def __init__(self, memory: Memory, request: Request, report: IngestReport) -> None:
        self._memory, self._request, self._report = memory, request, report
        self._mirrors = Mirrors(memory)
        self._hosts: dict[str, Host] = {}

    def tasks(self, account: Account) -> Iterator[Task]:
        is_site = places.is_address(account.path.location)
        return self._in_site(account) if is_site else self._on_disk(account)

    def close(self) -> None:
        for host in self._hosts.values():
            host.close()

    def _on_disk(self, account: Account) -> Iterator[Task]:
        stored, starts = defaultdict[str, list[File]](list), {r.location for r in account.roots}
        for file in account.files:
            ups = [file.path] if file.path in starts else places.upwards(str(file.location))
            stored[next((up for up in ups if up in starts), "")].append(file)
        for root in account.roots:
            folder = Folder(root, account, self._memory, self._mirrors, self._request, self._report)
            yield from folder.tasks(stored[root.location])

    def _in_site(self, account: Account) -> Iterator[Task]:
        from ragsql.ingest.finding.fetching import Host, parsed
        from ragsql.ingest.syncing.sites import Site

        named = self._request.named
        for root in account.roots:
            origin = str(parsed(named.get(root.location, root.location)).copy_with(raw_path=b"/"))
            if origin not in self._hosts:
                self._hosts[origin] = Host(origin)
            yield from Site(root, account, self._memory, self._hosts[origin]).tasks(named)
