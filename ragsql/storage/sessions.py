"""Conversations, stored a turn to a row in `ragsql.sessions`."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal

from ragsql.aliases import Json
from ragsql.database.connection import Database
from ragsql.errors import Error
from ragsql.storage import statements as sql
from ragsql.text import place, storable

Status = Literal["running", "done", "interrupted", "failed"]


@dataclass(frozen=True, slots=True)
class Turn:
    """A question and all that came of it. One whose process was killed stays `running`."""

    turn: int
    collection: str
    question: str
    answer: str | None
    messages: list[Json]
    sources: list[Json]
    model: str | None
    status: Status
    started_at: datetime
    finished_at: datetime | None

    def to_dict(self) -> Json:
        return {
            key: value.isoformat() if isinstance(value, datetime) else value
            for key, value in asdict(self).items()
        }

    def to_markdown(self) -> str:
        sources = (
            f"- [{s['number']}] {place(s['uri'], s['page'], s['start_line'], s['end_line'])}"
            for s in self.sources
        )
        parts = (
            f"## {self.turn}. {' '.join(self.question.split())}",
            self.answer,
            self.status != "done" and f"*({self.status})*",
            "\n".join(sources),
        )
        return "\n\n".join(part for part in parts if part)


@dataclass(frozen=True, slots=True)
class Session:
    name: str
    turns: list[Turn]

    def to_dict(self) -> Json:
        return {"session": self.name, "turns": [turn.to_dict() for turn in self.turns]}

    def to_markdown(self) -> str:
        return "\n\n".join([f"# {self.name}", *(turn.to_markdown() for turn in self.turns)])


class Sessions:
    """The sessions of the role that is connected."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> Session:
        if turns := _turns(self._database, name):
            return Session(name, turns)
        raise _missing(name)

    def delete(self, name: str) -> None:
        if not self._database.value(*sql.delete_session(name=storable(name))):
            raise _missing(name)

    def list(self) -> list[Json]:
        """A summary of each session, the most recent first."""
        return self._database.rows(*sql.list_sessions())


class Journal:
    """One session, as an agent reads and writes it."""

    def __init__(self, database: Database, session: str, collection: str) -> None:
        self._database, self.session, self._collection = database, session, collection

    def recent(self, limit: int) -> list[Turn]:
        """The last turns that were answered, oldest first."""
        return _turns(self._database, self.session, with_status="done", last_few=limit)

    def begin(self, question: str, model: str) -> int:
        """Store the question, and return the number of its turn."""
        return self._save(collection=self._collection, question=question, model=model)

    def finish(
        self, turn: int, status: Status, answer: str, messages: list[Json], sources: list[Json]
    ) -> None:
        answered = storable(answer) or None
        self._save(turn=turn, status=status, answer=answered, messages=messages, sources=sources)

    def _save(self, **turn: object) -> int:
        saving = sql.save_turn(given=storable(turn | {"session": self.session}))
        return int(self._database.value(*saving))


def last_collection(database: Database, session: str) -> str | None:
    return next((turn.collection for turn in _turns(database, session, last_few=1)), None)


def _turns(database: Database, session: str, **which: object) -> list[Turn]:
    return [Turn(**row) for row in database.rows(*sql.turns(name=storable(session), **which))]


def _missing(name: str) -> Error:
    return Error(f'there is no session "{name}"', "List them with: ragsql sessions list")
