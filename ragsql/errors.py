"""The errors that ragsql raises on purpose."""

import shlex


class Error(Exception):
    """Something went wrong that the user can mend: `message` says what, and `hint` how."""

    message: str
    hint: str | None

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message.rstrip('.')}. {self.hint}" if self.hint else self.message


class UsageError(Error):
    """An argument makes no sense, whatever the state of the database."""


class NotFoundError(Error):
    """There is no such document or session, or none that the caller may see."""


class UnavailableError(Error):
    """A server can't be reached or used at present, so carrying on is pointless."""


class OutageError(UnavailableError):
    """A model's server is down or overloaded, through no fault of the request or its key."""


class BusyError(UnavailableError):
    """Another transaction is in the way, and the same call may work later."""


class ReplacedError(BusyError):
    """A collection's name has come to stand for another, in the middle of some work on it."""


class EmptyCollectionError(Error):
    def __init__(self, name: str) -> None:
        hint = f"Fill it with: ragsql ingest PATH --collection {shlex.quote(name)}"
        super().__init__(f'collection "{name}" is empty', hint)


class NoModelError(Error):
    """A chat model is not there, and could not or might not be fetched."""


class NotDownloadedError(NoModelError):
    """It could be downloaded, but nobody has agreed to that."""


def require(kind: type, **arguments: object) -> None:
    """Refuses an argument that is neither of this type nor None."""
    for name, value in arguments.items():
        if not isinstance(value, kind | None):
            raise UsageError(f"{name} can't be {value!r:.60}", f"Pass a {kind.__name__}.")


def require_within(allowed: range, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, int) or value not in allowed:
            hint = f"Pass a whole number from {allowed[0]} to {allowed[-1]}."
            raise UsageError(f"{name} can't be {value!r:.60}", hint)
