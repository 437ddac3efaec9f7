"""Locations, as text: a file's or a folder's absolute path, or a web address."""

import os
from collections.abc import Iterator
from pathlib import Path


def is_address(location: str) -> bool:
    return location[:8].lower().startswith(("http://", "https://"))


def absolute(path: str | os.PathLike[str]) -> str:
    """One spelling for a path, so that a file has one uri however it is reached."""
    given = Path(os.path.expanduser(path))
    real = os.path.realpath(given)
    return (
        os.path.join(os.path.realpath(given.parent), given.name) if os.path.isfile(real) else real
    )


def upwards(location: str) -> Iterator[str]:
    """The location, and then each folder that holds it."""
    yield location
    while not is_address(location) and (folder := os.path.dirname(location)) != location:
        yield (location := folder)


def is_within(location: str, folder: str) -> bool:
    if location == folder or is_address(folder):
        return location == folder
    return location.startswith(os.path.join(folder, ""))


def inner(folder: str, location: str) -> str:
    """The way from a folder to a location within it, with slashes."""
    return location[len(folder) :].replace(os.sep, "/").lstrip("/")


def is_vacant(location: str) -> bool:
    """Whether it is missing, or a folder with nothing to see, as a mount point without its disk."""
    try:
        with os.scandir(location) as listing:
            return all(entry.name.startswith(".") for entry in listing)
    except OSError as error:
        return not (isinstance(error, PermissionError) or os.path.exists(location))


def is_diverted(location: str) -> bool:
    """Whether it, or a folder above it, has become a link since it was named."""
    return absolute(location) != os.path.normpath(location)


def as_text(location: str) -> str:
    """With an escape for each byte that is no part of a character."""
    return os.fsencode(location).decode(errors="backslashreplace")
