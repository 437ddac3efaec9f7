"""How a collection's table stands to a model."""

import shlex
from dataclasses import dataclass
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import ForeignKey, Model
from django.db.models.options import Options

from ragsql.errors import Error, UsageError
from ragsql.storage import statements as sql


@dataclass(frozen=True)
class Source:
    is_own: bool  # It is the model's table, and not its parent's, or one behind a view.
    tenant_column: str | None

    def tenant(self, given: object, model: "Options[Any]") -> Any:
        """The column's value for a tenant. An instance must be one that the column refers to."""
        if not isinstance(given, Model):
            return given
        kinds = {kind._meta.label for kind in given.__class__.mro() if hasattr(kind, "_meta")}
        hint = "Pass a value of the tenant's column, if the collection has one."
        for field in model.concrete_fields:
            if field.column == self.tenant_column and isinstance(field, ForeignKey):
                wanted = field.target_field.model._meta
                if wanted.label in kinds:
                    return getattr(given, field.target_field.attname)
                hint = f"Pass an instance of {wanted.object_name}, or a value of {field.attname}."
        raise UsageError(f"tenant can't be an instance of {given._meta.object_name}", hint)


_known: dict[tuple[str, str, str], Source] = {}


def source(connection: BaseDatabaseWrapper, collection: str, model: "Options[Any]") -> Source:
    """Asked once. Another table is refused, as its keys would be taken for the model's."""
    if (key := (connection.alias, collection, model.label)) not in _known:
        names = [model.db_table, *(parent._meta.db_table for parent in model.all_parents)]
        with connection.cursor() as cursor:
            quoted = [*map(connection.ops.quote_name, names)]
            cursor.execute(sql.followed_among, [quoted, collection])
            facts = cursor.fetchone()
        if facts is None:
            raise Error(
                f'collection "{collection}" does not exist, or this role may not read it',
                "Make it with FollowTable in a migration, and run: manage.py migrate. To let "
                f"another role read it, run: ragsql grant ROLE -c {shlex.quote(collection)} --read",
            )
        table, place, tenant_column = facts
        if table is None:
            raise Error(
                f'collection "{collection}" follows no table',
                f"Have it follow {model.object_name}, with FollowTable in a migration.",
            )
        if place is None and model.managed:
            raise UsageError(
                f'collection "{collection}" follows {table}, not {model.db_table}',
                f"Name a collection that follows the table of {model.object_name}.",
            )
        _known[key] = Source(place == 1, tenant_column)
    return _known[key]
