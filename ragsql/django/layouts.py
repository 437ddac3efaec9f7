"""From a model's fields and relations to the arguments of `ragsql.follow_table`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from django.core.exceptions import FieldDoesNotExist, FieldError
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import BinaryField, FileField, Model, Q
from django.db.models.query_utils import PathInfo
from django.db.models.sql import Query

from ragsql.aliases import Json
from ragsql.errors import UsageError


class Layout:
    """A name such as `comments__body` becomes a column's expression, and the tables to watch."""

    def __init__(self, model: type[Model], connection: BaseDatabaseWrapper) -> None:
        self._model, self._connection = model, connection
        self._ops: Any = connection.ops
        self._quote = self._ops.quote_name
        self._table = self._quote(model._meta.db_table)
        self._columns: dict[str, str] = {}
        self._watched: dict[str, list[str]] = defaultdict(list)

    def arguments(
        self,
        content: Sequence[str],
        title: str | None,
        metadata: Sequence[str],
        where: Q | str | None,
        tenant: str | None,
        formats: Json | None,
        columns: dict[str, str] | None,
        watch: dict[str, str] | None,
        expose: Sequence[str],
    ) -> Json:
        self._columns |= columns or {}
        self._check(filter(None, [title, *_listed(content)]), formats or {}, tenant)
        for table, keys in (watch or {}).items():
            self._watched[self._quote(table) if table.isidentifier() else table].append(keys)
        named = {
            "source": self._table,
            "content": [self._label(name) for name in _listed(content)],
            "title": title and self._label(title),
            "metadata": [self._label(name, keeps_list=True) for name in _listed(metadata)],
        }
        options = {
            "formats": {
                self._label(name): {key: self._label(field) for key, field in format.items()}
                if isinstance(format, dict)
                else format
                for name, format in (formats or {}).items()
            },
            "tenant": tenant and self._label(tenant),
            "where": self._condition(where) if isinstance(where, Q) else where,
            "columns": self._columns,
            "expose": _listed(expose),
            "watch": {table: self._union(keys) for table, keys in self._watched.items()},
        }
        return named | {"options": {key: value for key, value in options.items() if value}}

    def _check(self, texts: Iterable[str], formats: Json, tenant: str | None) -> None:
        """Refuses the fields that SQL would take, though they don't hold what was meant."""
        for name in texts:
            field = None if name in self._columns else self._field(name)
            if field and field.is_relation and name.rpartition("__")[2] == field.name:
                raise UsageError(
                    f'"{name}" is a relation, and has no text',
                    f'Name a field of {field.related_model.__name__}, as in "{name}__FIELD".',
                )
            if isinstance(field, FileField) and name in formats:
                raise UsageError(
                    f'"{name}" is a FileField, whose column holds only a name',
                    "Store the file's bytes in a BinaryField, or its text in a TextField.",
                )
        if tenant and "__" in tenant and self._field(tenant):
            raise UsageError(
                f'the tenant "{tenant}" is not a field of {self._model.__name__} itself',
                "Give the model a field that holds the tenant, and name that.",
            )

    def _field(self, name: str) -> Any:
        """The last field that a name leads to, or None."""
        model, field = self._model, None
        try:
            for part in name.split("__"):
                field = model._meta.get_field(part)
                model = field.related_model or model
        except FieldDoesNotExist:
            return None
        return field

    def _label(self, name: str, keeps_list: bool = False) -> str:
        """What `follow_table` calls it. Many values are a list in metadata, and else one text."""
        meta = self._model._meta
        if name in self._columns:
            return name
        for field in meta.local_concrete_fields:
            if name in (field.name, field.attname, field.column):
                return str(field.column)
        try:
            path, _, [target], _ = Query(self._model).names_to_path(
                name.split("__"), meta, fail_on_missing=True
            )
        except FieldError as error:
            if "__" not in name:
                return name  # The table may have more columns than the model. SQL will tell.
            raise UsageError(f'{meta.object_name} has no field "{name}"', str(error)) from None

        value = f"r{len(path)}.{self._quote(target.column)}"
        if any(step.m2m for step in path):
            if isinstance(target, BinaryField):
                raise UsageError(
                    f'"{name}" names many files, and a document takes one',
                    f"Follow {target.model.__name__} into a collection of its own.",
                )
            order = ", ".join(self._order(path))
            if keeps_list:
                value = f"coalesce(array_agg({value} order by {order}), '{{}}')"
            else:
                value = f"string_agg({value}::text, E'\\n\\n' order by {order})"
                name += "__text"
        self._columns[name] = f"select {value} {self._joined(path)}"
        self._watch(path)
        return name

    def _order(self, path: list[PathInfo]) -> list[str]:
        return [
            f"r{number}.{self._quote(str(field.column))}"
            for number, step in enumerate(path, 1)
            if step.m2m
            for field in step.to_opts.pk_fields
        ]

    def _link(self, step: PathInfo, left: str, right: str) -> str:
        return " and ".join(
            f"{right}.{self._quote(to.column)} = {left}.{self._quote(of.column)}"
            for of, to in _joining(step)
        )

    def _joined(self, path: list[PathInfo]) -> str:
        """The rows r1, r2 and so on that a path leads through, from the row `t`."""
        tables, links = self._steps(path)
        return f"from {', '.join(tables)} where {' and '.join(links)}"

    def _steps(self, path: list[PathInfo]) -> tuple[list[str], list[str]]:
        rows = ["t", *(f"r{number}" for number in range(1, len(path) + 1))]
        return (
            [
                f"{self._quote(s.to_opts.db_table)} as {r}"
                for s, r in zip(path, rows[1:], strict=True)
            ],
            [self._link(step, *pair) for step, pair in zip(path, pairwise(rows), strict=True)],
        )

    def _watch(self, path: list[PathInfo]) -> None:
        """For each table on a path, how to get from its row `r` back to the keys."""
        key = self._model._meta.pk_fields
        columns = ", ".join(f"t.{self._quote(str(field.column))}" for field in key)
        for number, step in enumerate(path):
            [(of, to), *others] = _joining(step)
            if number == 0 and not others and [of] == list(key):
                keys = to.column
            else:
                tables, links = self._steps(path[:number])
                links.append(self._link(step, f"r{number}" if number else "t", "r"))
                tables = [f"{self._table} as t", *tables]
                keys = f"select {columns} from {', '.join(tables)} where {' and '.join(links)}"
            if keys not in (known := self._watched[self._quote(step.to_opts.db_table)]):
                known.append(keys)

    def _union(self, keys: list[str]) -> str:
        if len(keys) == 1:
            return keys[0]
        return " union ".join(
            f"select r.{self._quote(each)}" if each.isidentifier() else f"({each})" for each in keys
        )

    def _condition(self, where: Q) -> str:
        query = Query(self._model)
        try:
            node = query.build_where(where)
        except FieldError as error:
            hint = "Test the model's own fields. To choose among related rows, use columns."
            raise UsageError(f"where can't be {where}: {error}", hint) from None
        node = node.relabeled_clone({self._model._meta.db_table: "t"})
        text, parameters = query.get_compiler(connection=self._connection).compile(node)
        return str(self._ops.compose_sql(text, parameters))


def _joining(step: PathInfo) -> Any:
    """The pairs of fields that are equal, of the row before a step and of the row after it."""
    relation: Any = step.join_field
    return relation.get_joining_fields()


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
