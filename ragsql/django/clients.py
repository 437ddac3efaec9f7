"""A client on Django's own connection."""

from django.db import DEFAULT_DB_ALIAS, connections

from ragsql.client import Client, connect
from ragsql.errors import UsageError

_first: dict[str, Client] = {}  # By database. It has checked the schema for all later ones.


def client(using: str = DEFAULT_DB_ALIAS) -> Client:
    """It shares this thread's connection, and so sees what the present transaction has written."""
    connection = connections[using]
    if connection.vendor != "postgresql":
        raise UsageError(
            f'the database "{using}" is {connection.display_name}, and ragsql needs PostgreSQL',
            "Set its ENGINE to django.db.backends.postgresql, in tests too.",
        )
    if using not in _first:
        _first[using] = connect(connection)
    return _first[using].using(connection)
