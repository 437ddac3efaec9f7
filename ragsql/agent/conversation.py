"""An agent: the loop, joined to a collection and a stored session."""

from collections.abc import Generator
from contextlib import closing
from functools import partial

from pydantic import BaseModel

from ragsql import lanes
from ragsql.agent import memory, routing
from ragsql.agent.completing import completed
from ragsql.agent.events import Answer, Event
from ragsql.agent.extractive import Extractive
from ragsql.agent.figures.checking import Checked
from ragsql.agent.library import Library, still_held
from ragsql.agent.loop import Loop
from ragsql.agent.metering import Metered
from ragsql.agent.open_turn import OpenTurn
from ragsql.agent.passages import defused
from ragsql.agent.scope import Scope, Searched
from ragsql.agent.setup import Setup
from ragsql.agent.shaping import Shaped, value_of
from ragsql.agent.tools import ToolResult
from ragsql.agent.window import tokens
from ragsql.aliases import Json
from ragsql.errors import Error, UsageError
from ragsql.models.chat import Message, Notice, Usage
from ragsql.storage.hits import Hit
from ragsql.storage.sessions import Journal
from ragsql.text import storable

NOT_KEPT = Notice(
    "This chat has no memory, as the table's policy does not show who is asking. "
    "Set ragsql.app_user to name the user. If that is done, name the tenant too."
)
_UNEXPECTED = "It failed for an unexpected reason, which the program that asked was told."


class Agent:
    """One conversation, for one thread at a time. Any number of agents may share a session."""

    model: str

    def __init__(self, setup: Setup, journal: Journal, meter: Metered, given: list[Json]) -> None:
        self._given = given  # Turns that came before the session's own.
        self._setup = setup
        self._journal = journal
        self._meter = meter
        self.model = setup.model.name

    @property
    def session(self) -> str:
        return self._journal.session

    def ask(self, question: str, schema: type[BaseModel] | None = None) -> Answer:
        """Answer a question, as the next turn of the session.

        With a pydantic model as `schema`, the answer's `value` is an instance of it.
        """
        [answer] = (event for event in self.stream(question, schema) if isinstance(event, Answer))
        return answer

    def stream(
        self, question: str, schema: type[BaseModel] | None = None
    ) -> Generator[Event | Answer]:
        """Text, tool calls, results and notices as they come, and last the `Answer`.

        Closing the stream early stops the model and marks the turn as interrupted.
        """
        question = storable(question).strip()
        if not question:
            raise UsageError("the question is empty", "Ask something about your documents.")
        if not (schema is None or (isinstance(schema, type) and issubclass(schema, BaseModel))):
            raise UsageError("schema is not a pydantic model", "Pass a subclass of BaseModel.")
        is_kept = self._journal.begin(question, self.model)
        self._meter.usage = Usage()
        turn = OpenTurn([Message("user", defused(question))])
        scope = self._setup.scope.afresh()
        try:
            yield from [] if is_kept else [NOT_KEPT]
            yield from self._answer(turn, scope, schema)
            value = value_of(schema, turn.messages[-1].content) if schema else None
            turn.status = "done"
        except Exception as error:
            if not lanes.is_cancelled():
                turn.status = "failed"
                turn.error = str(error) if isinstance(error, Error) else _UNEXPECTED
            raise
        finally:
            text, (sources, warnings) = turn.text, turn.grounds()
            stored = memory.to_json(turn.messages), [source.to_dict() for source in sources]
            self._log(question, scope.searches, turn.events)
            self._journal.finish(turn.status, text, *stored, warnings, turn.error)
        yield Answer(text, sources, self.session, warnings, turn.steps, self._meter.usage, value)

    def _answer(
        self, turn: OpenTurn, scope: Scope, schema: type[BaseModel] | None
    ) -> Generator[Event]:
        """Recalls the turns before, and notes in `turn` all that comes of the question."""
        if any(message["role"] == "assistant" for message in self._given):
            self._journal.quote_all()  # Nothing says which documents those answers repeat.
        earlier = self._journal.recall(memory.TURNS)
        history, numbering = memory.recall(earlier, partial(still_held, self._setup.scope))
        turn.history = memory.exchanges(self._given) + history
        spoken = self._given[-memory.TURNS :] + memory.spoken(earlier)
        library = Library(scope, self._setup.k, numbering, self._journal)
        with closing(self._run(library, turn.history, spoken, turn.messages, schema)) as running:
            for event in running:
                if isinstance(event, ToolResult):
                    self._journal.quote(_passages(event))
                if turn.add(event):
                    yield event
        turn.warnings += [*library.scope.warnings, *library.partly_read(turn.seen)]

    def _log(self, question: str, searches: list[Searched], events: list[Event]) -> None:
        """A question is one search, which found what the model was shown. A follow-up may be shown
        nothing, since its search found what was just shown."""
        shown = [hit for e in events if isinstance(e, ToolResult) for hit in _passages(e)]
        if shown or searches:
            taken = sum(search.milliseconds for search in searches) or None
            self._journal.log(question, shown or searches[0].hits, taken)

    def _run(
        self,
        library: Library,
        history: list[list[Message]],
        spoken: list[Json],
        turn: list[Message],
        schema: type[BaseModel] | None,
    ) -> Generator[Event]:
        setup, descriptions = self._setup, self._setup.scope.descriptions()
        tools = setup.tools(library)
        taken = setup.model.overhead([tool.schema for tool in tools.values()])
        shaped = Shaped(setup.model, schema) if schema else None
        window = setup.window(descriptions, library, taken + tokens(shaped.wish if shaped else ""))
        window.fit([], turn)  # A question that is too long is refused before any work.
        library.room = window.room
        model = Extractive(setup.model) if setup.model.is_tiny else setup.model
        question = routing.question_of(
            turn[0].content, spoken, descriptions, library, model, setup.routed
        )
        last = history[-1] if history and setup.retrieval == "auto" else []
        first = routing.steps(question, {s.parent_id for message in last for s in message.sources})
        events = Loop(Checked(shaped or model), tools, window).run(history, turn, first)
        return events if schema else completed(events, turn)


def _passages(result: ToolResult) -> list[Json]:
    """Those that a result shows, or else the hits that a user's own tool has as its artifact."""
    listed = result.artifact if isinstance(result.artifact, list | tuple) else [result.artifact]
    hits = [each for each in listed if isinstance(each, Hit)]
    shown = [source.to_dict() for source in result.sources if source.collection]
    return shown or [hit.to_dict() for hit in hits]
