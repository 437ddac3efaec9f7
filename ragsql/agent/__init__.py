"""A chat agent that answers from a collection, with sources."""

from ragsql.agent.assembly import AgentOptions, build
from ragsql.agent.conversation import Agent
from ragsql.agent.events import Answer
from ragsql.agent.tools import ToolResult
from ragsql.models.chat import Notice, Source, ToolCall

__all__ = ["Agent", "AgentOptions", "Answer", "Notice", "Source", "ToolCall", "ToolResult", "build"]
