"""Conversations, stored a turn to a row and read through `ragsql.sessions`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from textwrap import indent
from typing import Literal

from psycopg.types.json import Jsonb

from ragsql.aliases import Json
from ragsql.database.connection import Database
from ragsql.errors import Error, NotFoundError, UsageError, require
from ragsql.storage import search_log
from ragsql.storage import statements as sql
from ragsql.text import place, storable

Status = Literal["running", "done", "interrupted", "failed", "withheld"]

_QUOTED = ("uri", "parent_id", "title", "heading", "content")
_WITHHELD = "withheld: it may repeat text that is deleted, or that you can no longer see"


@dataclass(frozen=True, slots=True)
class Turn:
    """A question and all that came of it. One whose process was killed stays `running`.

    One that quoted what its reader may not see now is `withheld`, and has only its question.
    """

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
    scope: Json = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None  # Why it failed.

    def to_dict(self) -> Json:
        return {
            key: value.isoformat() if isinstance(value, datetime) else value
            for key, value in asdict(self).items()
            if key not in ("scope", "error") or value
        }

    def to_markdown(self) -> str:
        sources = (
            f"- [{s['number']}] {place(s['uri'], s['page'], s['start_line'], s['end_line'])}"
            + (f"\n\n{indent(_computed(s), ' ' * 6)}\n" if s.get("query") else "")
            for s in self.sources
        )
        ending = _WITHHELD if self.status == "withheld" else self.status
        ending += f": {self.error}" if self.error else ""
        parts = (
            f"## {self.turn}. {' '.join(self.question.split())}",
            self.answer,
            self.status != "done" and f"*({ending})*",
            *(f"**Warning:** {warning}" for warning in self.warnings),
            "\n".join(sources).rstrip(),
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
    """The sessions of whoever is asking.

    `user` chooses those of one value of `ragsql.app_user` instead. For the schema's owner it may
    also be a role, and `all_users` chooses everyone's. `older_than` is the time since a session's
    last question.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> Session:
        if rows := self._database.rows(*sql.session_turns(name=storable(name))):
            return Session(name, [Turn(**row) for row in rows])
        raise _missing(name)

    def search(self, words: str) -> list[Json]:
        """Those of `list` whose questions and answers have all these words, or parts of words."""
        require(str, words=words)
        if not (wanted := storable(words).split()):
            return self.list()
        found = set(self._database.column(*sql.sessions_with(words=wanted)))
        return [summary for summary in self.list() if summary["session"] in found]

    def scope(self, name: str) -> Json:
        """The scope in which a session goes on when it is given none, as the keys of a request."""
        scopes: list[Json] = _setup(self._database, name)["scopes"]
        if not scopes or {} in scopes:
            return {}
        if len(scopes) > 1:
            raise UsageError(
                f'the session "{name}" has been held in several scopes',
                "Give the one to go on in, or start another session.",
            )
        return scopes[0]

    def collections(self, name: str) -> list[str]:
        """Those that its last turn was about. There are none if there is no such session."""
        return _setup(self._database, name)["collections"] or []

    def delete(
        self,
        name: str | None = None,
        *,
        user: str | None = None,
        older_than: timedelta | None = None,
        all_users: bool = False,
    ) -> int:
        """Deletes the sessions that fit all that is given, and returns how many.

        With only a `user`, that user's logged searches go too.
        """
        if name is None and user is None and older_than is None:
            raise UsageError("no sessions are chosen", "Give a name, a user or an age.")
        deleted = self._choose(name, user, older_than, all_users, is_deleting=True)
        if name is not None and older_than is None and not deleted:
            raise _missing(name)
        return len(deleted)

    def _choose(
        self,
        name: str | None,
        user: str | None,
        older_than: timedelta | None,
        all_users: bool,
        is_deleting: bool = False,
    ) -> list[Json]:
        require(str, name=name, user=user)
        require(timedelta, older_than=older_than)
        if user == "":
            raise UsageError("the user's name is empty", "Give a name, or leave it out.")
        if older_than and older_than < timedelta(0):
            raise UsageError("older_than is negative", "Pass an age, such as timedelta(days=30).")
        choice = sql.choose_sessions(
            name=storable(name),
            of_user=storable(user),
            all_users=bool(all_users),
            older_than=older_than,
            is_deleting=is_deleting,
        )
        return self._database.rows(*choice)

    def list(
        self,
        *,
        user: str | None = None,
        older_than: timedelta | None = None,
        all_users: bool = False,
    ) -> list[Json]:
        """A summary of each session, the most recent first."""
        return self._choose(None, user, older_than, all_users)


class Journal:
    """The turns of one session that have one scope, as an agent reads and writes them."""

    def __init__(
        self, database: Database, session: str, collections: list[str], filters: Json
    ) -> None:
        self._database, self.session, self._collections = database, session, collections
        self._scope = filters | ({"collection": sorted(collections)} if collections[1:] else {})
        self._turn: int | None = None  # The id of the one that is running.

    def begin(self, question: str, model: str) -> bool:
        """Stores the question. Returns whether its asker will be able to read the turn."""
        row = {"session": self.session, "collection": self._collections[0], "scope": self._scope}
        row |= {"question": question, "model": model}
        [begun] = self._database.rows(*sql.begin_turn(given=storable(row)))
        self._turn = begun["id"]
        return bool(begun["is_kept"])

    def recall(self, limit: int) -> list[Turn]:
        """The last turns, oldest first. This one now quotes all that those that are done do."""
        rows = self._database.rows(*sql.recall(turn_id=self._turn, last_few=limit))
        return [Turn(**row) for row in rows]

    def quote(self, passages: Iterable[Json]) -> None:
        """Notes hits, or parts of them, before the model is shown them."""
        grouped = defaultdict[str, list[Json]](list)
        for passage in passages:
            kept = {key: passage.get(key) for key in _QUOTED}
            grouped[passage.get("collection") or self._collections[0]].append(storable(kept))
        for name, group in grouped.items():
            self._database.rows(*sql.quote(c=name, turn_id=self._turn, passages=Jsonb(group)))

    def quote_all(self) -> None:
        """The same for text that may be from any of the collections' documents."""
        for name in self._collections:
            self._database.rows(*sql.quote(c=name, turn_id=self._turn, passages=None))

    def log(self, question: str, hits: list[Json], milliseconds: float | None) -> None:
        """Notes the running turn in the logs of searches. Its rows there go when it does."""
        request = {"query": question, "collection": self._collections}
        search_log.write(self._database, request, hits, milliseconds, turn=self._turn)

    def finish(
        self,
        status: Status,
        answer: str,
        messages: list[Json],
        sources: list[Json],
        warnings: Sequence[str],
        error: str | None,
    ) -> None:
        row = {"id": self._turn, "status": status, "answer": storable(answer) or None}
        said = {"messages": messages, "sources": sources, "warnings": warnings, "error": error}
        self._database.rows(*sql.finish_turn(given=storable(row | said)))


def _computed(source: Json) -> str:
    return f"{source['query']}\n\n{source['content']}".rstrip()


def _missing(name: str) -> Error:
    return NotFoundError(
        f'there is no session "{name}"',
        "Only your own open. Another's needs its role, its --tenant, and in $PGOPTIONS its "
        "ragsql.app_user and what policies read. List yours with: ragsql sessions list",
    )


def _setup(database: Database, session: str) -> Json:
    return database.rows(*sql.session_setup(name=storable(session)))[0]
