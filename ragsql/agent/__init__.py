"""A chat agent that answers from a collection, with sources."""

from ragsql.agent.assembly import AgentOptions, build
from ragsql.agent.conversation import Agent
from ragsql.agent.events import Answer, Retraction
from ragsql.agent.tools import ToolResult
from ragsql.models.chat import Notice, Source, ToolCall, Usage

__all__ = [
    "Agent",
    "AgentOptions",
    "Answer",
    "Notice",
    "Retraction",
    "Source",
    "ToolCall",
    "ToolResult",
    "Usage",
    "build",
]
