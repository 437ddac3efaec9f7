"""PostgreSQL's errors as ragsql's own, each with what to do about it."""

import re

import psycopg
from psycopg import errors

from ragsql.errors import BusyError, Error, ReplacedError, UnavailableError, UsageError

LOCKS_PER_COLLECTION = 80  # In a restore, which takes the most.


def explanation(error: psycopg.Error, is_embedded: bool) -> Error:
    message = error.diag.message_primary or str(error).partition("\n")[0]
    hint = error.diag.message_hint
    match error:
        case _ if error.sqlstate == "RG002":
            return ReplacedError(message, hint)
        case errors.DiskFull():
            return UnavailableError(f"the database's disk is full: {message}", "Free some space.")
        case errors.LockNotAvailable() if not hint:
            return BusyError("another transaction holds a lock that this needs", _LATER)
        case errors.LockNotAvailable() | errors.SerializationFailure() | errors.DeadlockDetected():
            return BusyError(message, hint or _LATER)
        case errors.QueryCanceled() if "timeout" in message:
            return Error(message, "Raise statement_timeout for this role, or ask for less.")
        case errors.OutOfMemory() if "max_locks" in (hint or ""):
            return UnavailableError("the server has run out of locks", locks_hint(is_embedded))
        case errors.ReadOnlySqlTransaction():
            return UnavailableError(message, "Connect to the primary server, in read-write mode.")
        case errors.OperationalError() if (error.sqlstate or "08").startswith(("08", "57P")):
            if is_embedded:
                hint = "Run this again: that starts it, and does what is left."
                return UnavailableError(f"the embedded database has stopped: {message}", hint)
            return UnavailableError(
                f"can't reach the database: {message}",
                "Check that it runs and that --database (or RAGSQL_DATABASE_URL) is right, "
                "then try again.",
            )
        case errors.SyntaxError() if "jsonpath" in message:
            return UsageError(message, """Write a filter like '$.team == "ops"', or use where.""")
        case errors.InsufficientPrivilege() if message.endswith("schema ragsql") and not hint:
            return Error(message, "Its owner can run: ragsql grant ROLE -c NAME --read")
        case errors.UndefinedObject() if _HIDDEN_TYPE.search(message):
            return Error(
                f"this role can't use pgvector: {message}",
                "It needs USAGE on pgvector's schema. For the statement, run: ragsql doctor",
            )
        case errors.UndefinedTable() if not hint:
            return Error(message, "Check its name, and give its schema too if it needs one.")
        case errors.InvalidParameterValue():
            return UsageError(message, hint)
    return Error(message, hint)


def locks_hint(is_embedded: bool) -> str:
    if is_embedded:
        return "The embedded server gets more at its next start. Run: ragsql db stop"
    return (
        "Raise max_locks_per_transaction, and restart the server. Times max_connections, it "
        f"should be at least {LOCKS_PER_COLLECTION} for each collection."
    )


_HIDDEN_TYPE = re.compile(r'"(halfvec|vector)(\[])?"')
_LATER = "Try again when it has ended."
