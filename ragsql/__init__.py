"""Search and chat over your own documents, living in PostgreSQL.

The names here are the whole public API. They load on first use, which keeps the commands quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ragsql.agent import Agent, Answer, Notice, Source, ToolCall, ToolResult
    from ragsql.client import Client, connect
    from ragsql.errors import Error, UnavailableError, UsageError
    from ragsql.records import Hit, IngestReport, Problem, RecordFields
    from ragsql.sessions import Session, Turn

__all__ = [
    "Agent",
    "Answer",
    "Client",
    "Error",
    "Hit",
    "IngestReport",
    "Notice",
    "Problem",
    "RecordFields",
    "Session",
    "Source",
    "ToolCall",
    "ToolResult",
    "Turn",
    "UnavailableError",
    "UsageError",
    "connect",
]

_MODULES = ("errors", "records", "client", "sessions", "agent")


def __getattr__(name: str) -> object:
    if name in __all__:
        modules = (import_module(f"ragsql.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    raise AttributeError(f"module 'ragsql' has no attribute {name!r}")
