"""Search and chat over your own documents, living in PostgreSQL.

The names here are the whole public API. They load on first use, which keeps the commands quick.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ragsql.agent import Agent, Answer, Notice, Retraction, Source, ToolCall, ToolResult, Usage
    from ragsql.client import Client, connect
    from ragsql.client.admin import Admin
    from ragsql.client.asynchronous import AsyncAgent, AsyncClient, connect_async
    from ragsql.client.doctor import Finding
    from ragsql.database.probe import Health
    from ragsql.errors import Error, UnavailableError, UsageError
    from ragsql.evaluation.results import Evaluation
    from ragsql.ingest.readers.document import RecordFields
    from ragsql.ingest.report import IngestReport, Problem
    from ragsql.storage.hits import Hit, Hits
    from ragsql.storage.sessions import Session, Turn

__all__ = [
    "Admin",
    "Agent",
    "Answer",
    "AsyncAgent",
    "AsyncClient",
    "Client",
    "Error",
    "Evaluation",
    "Finding",
    "Health",
    "Hit",
    "Hits",
    "IngestReport",
    "Notice",
    "Problem",
    "RecordFields",
    "Retraction",
    "Session",
    "Source",
    "ToolCall",
    "ToolResult",
    "Turn",
    "UnavailableError",
    "Usage",
    "UsageError",
    "connect",
    "connect_async",
]

# These libraries report on their use unless told not to, and each looks once, as it loads. Every
# way to them leads through here, and child processes inherit the setting.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# Where to look for a name, the quickest to import first.
_MODULES = (
    "errors",
    "ingest.report",
    "ingest.readers.document",
    "storage.hits",
    "client",
    "database.probe",
    "storage.sessions",
    "client.asynchronous",
    "client.admin",
    "client.doctor",
    "agent",
    "evaluation.results",
)


def __getattr__(name: str) -> object:
    if name in __all__:
        modules = (import_module(f"ragsql.{module}") for module in _MODULES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    raise AttributeError(f"module 'ragsql' has no attribute {name!r}")
