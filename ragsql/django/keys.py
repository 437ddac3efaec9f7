"""A row's primary key as its document's uri, and back. `_row_sql` in SQL sets the rule."""

import json
from collections.abc import Iterable
from itertools import chain
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import F, Func, Model, TextField
from django.db.models.sql.compiler import SQLCompiler

from ragsql.storage import statements as sql

Sql = tuple[str, tuple[Any, ...]]

# The types whose text depends on no setting.
_STEADY = {"smallint", "integer", "bigint", "numeric", "uuid", "boolean", "text", "varchar"}


class Uri(Func):
    output_field = TextField()

    @classmethod
    def of(cls, model: type[Model]) -> "Uri":
        return cls(*(F(field.attname) for field in model._meta.pk_fields))

    @property
    def columns(self) -> list[Any]:
        return self.source_expressions

    def as_sql(
        self, compiler: SQLCompiler, connection: BaseDatabaseWrapper, *_: Any, **__: Any
    ) -> Sql:
        parts = [
            name
            if column.target.db_type(connection).partition("(")[0] in _STEADY
            else sql.steady_text.format(name)
            for column, name in zip(self.columns, self._names(compiler), strict=True)
        ]
        whole = parts[0] if len(parts) == 1 else f"jsonb_build_array({', '.join(parts)})"
        return f"{whole}::text", ()

    def among(self, compiler: SQLCompiler, uris: Iterable[str]) -> Sql:
        """A test that the key's index serves. PostgreSQL reads a text as its column's type."""
        names = self._names(compiler)
        keys = [
            json.loads(uri, parse_int=str, parse_float=str) if len(names) > 1 else [uri]
            for uri in uris
        ]
        rows = ", ".join([f"({', '.join(['%s'] * len(names))})"] * len(keys))
        return f"({', '.join(names)}) in ({rows})", tuple(chain(*keys))

    def _names(self, compiler: SQLCompiler) -> list[str]:
        return [compiler.compile(column)[0] for column in self.columns]
