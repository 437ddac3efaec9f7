"""A question, with what every route needs to answer it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ragsql.agent.events import Step
from ragsql.agent.forms import Form, filled
from ragsql.agent.library import Library
from ragsql.agent.routing.periods import Period
from ragsql.agent.scope import Scope
from ragsql.aliases import Json
from ragsql.models.chat import ChatModel, Message, Notice
from ragsql.settings import WORTH_SHOWING
from ragsql.text import folded

Steps = Iterator[Step | Notice]

LONGEST = 1000  # Characters of a question that go into a form.


@dataclass(frozen=True)
class Question:
    text: str
    history: list[Json]  # As `find` takes it.
    period: Period | None
    languages: Sequence[str]  # Those of the documents.
    folders: Sequence[str]  # Their commonest, each as the start of a uri.
    library: Library
    model: ChatModel
    tools: Collection[str]  # Those of the library that routing may use.

    @property
    def in_context(self) -> str:
        """After the question before it, without which "And in May?" says nothing."""
        earlier = [said["content"] for said in self.history if said["role"] == "user"][-1:]
        lines = [f"Earlier question: {text[:LONGEST]}" for text in earlier]
        return "\n".join([*lines, f"Question: {self.text[:LONGEST]}"])

    @cached_property
    def words(self) -> list[str]:
        """Those of it and of the question before it, less stop words."""
        return self.telling(re.sub(r"(?m)^(?:Earlier q|Q)uestion: ", "", self.in_context))

    def telling(self, text: str) -> list[str]:
        return words_of(" ".join(self.library.scope.collections[0].matching_words(text, text)))

    def words_in(self, hit: Json) -> int:
        """How many of its words a hit has, in its passage or in what names its document."""
        named = (hit["uri"], hit["title"], *hit["metadata"].values(), hit["content"])
        held = words_of(" ".join(str(text) for text in named if text))
        return sum(has_alike(word, held) for word in self.words)

    @property
    def days(self) -> Json:
        """The period, as a tool's arguments."""
        ends = {"since": self.period.first, "until": self.period.last} if self.period else {}
        return {name: day.isoformat() for name, day in ends.items() if day}

    def in_period(self, scope: Scope) -> Scope:
        if not (period := self.period):
            return scope
        return scope.dated(*((part.first, part.last) for part in period.each))

    def hits(self, scope: Scope, **request: object) -> list[Json]:
        return scope.hits(query=self.text, history=self.history, **request)

    def fill(self, form: type[Form], rule: str, *said: str) -> Form | None:
        """`said` has the user's and the model's turns by turns: examples, and last the task."""
        turns = [Message("assistant" if i % 2 else "user", text) for i, text in enumerate(said)]
        return filled(self.model, [Message("system", rule), *turns], form)


def is_confident(hit: Json) -> bool:
    return bool(hit["confidence"] >= WORTH_SHOWING)


def words_of(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\W_]+", folded(text))))


def has_alike(word: str, others: Iterable[str]) -> bool:
    return any(are_alike(word, other) for other in others)


def are_alike(one: str, other: str) -> bool:
    """Whether two words may be forms of one, in any language: they differ only in their ends."""
    shorter, longer = sorted((one, other), key=len)
    stem = shorter[: max(len(shorter) - (2 if len(shorter) > 6 else 1), 4)]
    is_form = longer.startswith(stem) and len(longer) <= len(stem) + 4
    return one == other or (is_form and len(stem) >= 3 and stem.isalpha())
