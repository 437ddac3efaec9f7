"""Conversations, stored a turn to a row in `ragsql.sessions`."""

from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Literal

from psycopg.types.json import Jsonb

from ragsql.database.connection import Database
from ragsql.errors import Error
from ragsql.records import Json, place
from ragsql.text import storable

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


_TURN = ", ".join(field.name for field in fields(Turn))
# The table's owner bypasses row-level security, so every query names the role itself.
_SESSION = "owner = current_user and session = %(session)s"


class Sessions:
    """The sessions of the role that is connected."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> Session:
        rows = self._database.rows(
            f"select {_TURN} from ragsql.sessions where {_SESSION} order by turn",
            {"session": storable(name)},
        )
        if not rows:
            raise _missing(name)
        return Session(name, [Turn(**row) for row in rows])

    def delete(self, name: str) -> None:
        if not self._database.rows(
            f"delete from ragsql.sessions where {_SESSION} returning turn",
            {"session": storable(name)},
        ):
            raise _missing(name)

    def list(self) -> list[Json]:
        """A summary of each session, the most recent first."""
        return self._database.rows(
            """
            select
                session,
                (array_agg(collection order by turn desc))[1] as collection,
                count(*) as turns,
                max(started_at) as last_asked_at,
                (array_agg(question order by turn))[1] as first_question
            from ragsql.sessions
            where owner = current_user
            group by session
            order by last_asked_at desc
            """
        )


class Journal:
    """One session, as an agent reads and writes it."""

    def __init__(self, database: Database, session: str, collection: str) -> None:
        self._database = database
        self.session = session
        self._key = storable({"session": session, "collection": collection})

    def recent(self, limit: int) -> list[Turn]:
        """The last turns that were answered, oldest first."""
        rows = self._database.rows(
            f"""
            select {_TURN} from ragsql.sessions
            where {_SESSION} and status = 'done'
            order by turn desc limit %(limit)s
            """,
            {**self._key, "limit": limit},
        )
        return [Turn(**row) for row in reversed(rows)]

    def begin(self, question: str, model: str) -> int:
        """Store the question, and return the number of its turn."""
        values = {**self._key, "question": storable(question), "model": model, "tried": 0}
        while True:
            # The number may be taken, by another process or by a row that this role can't see.
            [row] = self._database.rows(
                f"""
                with next as (
                    select greatest(max(turn), %(tried)s) + 1 as turn
                    from ragsql.sessions where {_SESSION}
                ), stored as (
                    insert into ragsql.sessions (session, turn, collection, question, model)
                    select %(session)s, turn, %(collection)s, %(question)s, %(model)s from next
                    on conflict do nothing
                    returning turn
                )
                select turn, exists (select from stored) as stored from next
                """,
                values,
            )
            if row["stored"]:
                return int(row["turn"])
            values["tried"] = row["turn"]

    def finish(
        self, turn: int, status: Status, answer: str, messages: list[Json], sources: list[Json]
    ) -> None:
        self._database.rows(
            f"""
            update ragsql.sessions
            set status = %(status)s, answer = %(answer)s, messages = %(messages)s,
                sources = %(sources)s, finished_at = clock_timestamp()
            where {_SESSION} and turn = %(turn)s
            returning turn
            """,
            {
                **self._key,
                "turn": turn,
                "status": status,
                "answer": storable(answer) or None,
                "messages": Jsonb(storable(messages)),
                "sources": Jsonb(storable(sources)),
            },
        )


def last_collection(database: Database, session: str) -> str | None:
    query = f"select collection from ragsql.sessions where {_SESSION} order by turn desc limit 1"
    collection: str | None = database.value(query, {"session": storable(session)})
    return collection


def _missing(name: str) -> Error:
    return Error(f'there is no session "{name}"', "List them with: ragsql sessions list")
