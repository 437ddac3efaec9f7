"""Programs from conda-forge, fetched on first use."""

import logging
import os
import shutil
import sys
from pathlib import Path

from ragsql import lanes, settings
from ragsql.errors import UnavailableError

log = logging.getLogger(__name__)


def installed(name: str) -> Path | None:
    """The `bin` folder of the environment `name`, if it has been fetched in full."""
    prefixes = (cache / name for cache in settings.caches())
    return next((each / "bin" for each in prefixes if os.path.exists(each / ".complete")), None)


def install(name: str, *specs: str, alone: str | None = None) -> Path:
    """The `bin` folder of the environment `name`, which gets `specs` if it is new.

    With `alone`, which says what they are wanted for, they come without their dependencies.
    """
    if found := installed(name):
        return found

    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from filelock import FileLock

    prefix = settings.cache() / name
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix / ".lock"), ThreadPoolExecutor(1) as thread:
            if not installed(name):
                lanes.waiting(f"Downloading the program {name}; this happens once")
                log.info("Fetching %s from conda-forge into %s", alone or ", ".join(specs), prefix)
                # On a thread of its own, since the caller may be inside an event loop.
                thread.submit(asyncio.run, _fetch(prefix, specs, bool(alone))).result()
                (prefix / ".complete").touch()
    except Exception as error:  # rattler's errors share no base class.
        raise UnavailableError(
            f"could not fetch {name} from conda-forge: {error}",
            f"Check the network and that {prefix} is writable (RAGSQL_CACHE moves it).",
        ) from error
    return prefix / "bin"


async def _fetch(prefix: Path, specs: tuple[str, ...], is_alone: bool) -> None:
    import rattler

    downloads = prefix / ".downloads"
    packages = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    packages = [package for package in packages if package.name.source in specs or not is_alone]
    await rattler.install(
        packages, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty()
    )
    shutil.rmtree(downloads, ignore_errors=True)
