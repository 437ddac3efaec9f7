"""What a model is told before any question: the day, and what the documents are."""

from collections.abc import Mapping, Sequence
from datetime import date

from ragsql.agent.passages import defused
from ragsql.aliases import Json
from ragsql.storage.queries import CHUNKS, DOCUMENTS, Table

_MOST = 12  # Of each kind of name. It is read again with every question.
_LONGEST_NAME = 40


def briefing(descriptions: Mapping[str, Json], tables: Sequence[Table] | None) -> str:
    """The `tables` are for a model that can query them. Names are users' text, so they are fenced.

    It has no value of any document, since a turn could not tell which of them it repeats.
    """
    lines = [_collection(name, described) for name, described in descriptions.items()]
    total = sum(described["documents"] for described in descriptions.values())
    if tables is not None:
        largest = sorted(tables, key=lambda table: -table.rows)[:_MOST]
        lines += map(_table, [*largest, DOCUMENTS, CHUNKS])
        lines += [f"There are {len(tables) - _MOST} more tables."] * (len(tables) > _MOST)
    held = defused("\n".join(lines))
    today = f"Today is {date.today():%A %Y-%m-%d}."
    return f"{today} There are {total} documents.\n<passage>{held}</passage>"


def _collection(name: str, described: Json) -> str:
    line = f'Collection "{name[:_LONGEST_NAME]}"'
    if described["dated"]["first"]:
        line += ", dated {first} to {last}".format_map(described["dated"])
    folders = sorted(described["folders"], key=lambda folder: -described["folders"][folder])
    for kind, names in (("Folders", folders), ("Metadata keys", list(described["keys"]))):
        if plain := [name for name in names if len(name) <= _LONGEST_NAME and name.isprintable()]:
            line += f". {kind}: {', '.join(plain[:_MOST])}"
    return f"{line}."


def _table(table: Table) -> str:
    columns = ", ".join(f"{column.name} {column.type}" for column in table.columns[: 3 * _MOST])
    return f"SQL table {table.name}({columns})"
