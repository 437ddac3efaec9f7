"""Following a model's table, as a step of a migration."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db import router
from django.db.backends.base.schema import BaseDatabaseSchemaEditor as Editor
from django.db.migrations.operations.base import Operation, OperationCategory
from django.db.migrations.state import ModelState, ProjectState
from django.db.models import Q
from psycopg import sql

from ragsql.aliases import Json
from ragsql.database import schema
from ragsql.django.layouts import Layout
from ragsql.errors import UsageError

Key = tuple[str, str]  # A model's app and name.

# A model's option that says what follows it, by collection. Django carries it from each state to
# the next, and ignores it because of its underscore.
_FOLLOWED = "_ragsql"


@dataclass(frozen=True)
class _Followed:
    """A FollowTable, with the models as they were when it ran, and the key of its own."""

    operation: "FollowTable"
    state: ProjectState
    key: Key

    def calls(self, state: ProjectState, editor: Editor) -> str:
        name, model = self.operation.collection, state.apps.get_model(*self.key)
        layout = Layout(model, editor.connection).arguments(**self.operation.layout)
        creating = _call("create_collection", name=name, **self.operation.creation)
        return f"{creating}\n{_call('follow_table', collection=name, **layout)}"

    def again(self, now: ProjectState, key: Key, editor: Editor) -> str:
        """Follows the table as this did, though migrations in between may have changed it."""
        lacking = "exception when undefined_column or undefined_table then"
        warning = sql.quote(
            f'collection "{self.operation.collection}" keeps its newer columns, as one of the '
            "older is gone. To follow it as it was, go back past the FollowTable that made it."
        )
        first, second = (
            self.calls(state, editor) for state in (self.state, self._renamed(now, key))
        )
        return _block(
            f"{first}\n{lacking} begin\n{second}\n{lacking} raise warning '%', {warning}; end;"
        )

    def _renamed(self, now: ProjectState, own: Key) -> ProjectState:
        """Its models, on today's columns. A field that was renamed is still the same object."""
        state = _unrendered(self.state)
        state.models[self.key].options["db_table"] = now.apps.get_model(*own)._meta.db_table
        keys = {key: key for key in state.models if key in now.models} | {self.key: own}
        for former, key in keys.items():
            names = {id(field): name for name, field in now.models[key].fields.items()}
            fields = state.models[former].fields
            for name, field in fields.items():
                if (new := names.get(id(field), name)) != name and not field.many_to_many:
                    fields[name] = field.clone()
                    fields[name].db_column = now.apps.get_model(*key)._meta.get_field(new).column
        return state


@dataclass(frozen=True)
class _Restoring:
    """A statement that waits for the end of its migration."""

    collection: str
    statement: str

    def __str__(self) -> str:
        return self.statement


class _CollectionOperation(Operation):
    """Either way, it makes the database follow what the state that it leads to says."""

    def __init__(self, model_name: str, collection: str) -> None:
        if not isinstance(model_name, str):
            hint = 'Pass the model\'s name, such as "Ticket".'
            raise UsageError(f"model_name can't be {model_name!r:.60}", hint)
        self.model_name, self.collection = model_name, collection

    def database_forwards(
        self,
        app_label: str,
        schema_editor: Editor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        if not self._belongs(app_label, schema_editor, to_state):
            return
        if followed := self._followed(app_label, to_state):
            to_state.clear_delayed_apps_cache()  # Else a model may lack its newest relations.
            following = followed.calls(to_state, schema_editor)
            if former := self._followed(app_label, from_state):
                followed.operation.warn_of_lost_guards(former.operation)
            schema_editor.execute(schema.script(), None)
            schema_editor.execute(_block(following), None)
        else:
            self._drop(schema_editor)

    def database_backwards(
        self,
        app_label: str,
        schema_editor: Editor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        if not self._belongs(app_label, schema_editor, to_state):
            return
        waiting: list[Any] = schema_editor.deferred_sql
        waiting[:] = [
            each
            for each in waiting
            if not (isinstance(each, _Restoring) and each.collection == self.collection)
        ]
        if followed := self._followed(app_label, to_state):
            # The operations before this one may yet bring back the columns that it needs.
            statement = followed.again(to_state, self._key(app_label), schema_editor)
            waiting.append(_Restoring(self.collection, statement))
        else:
            self._drop(schema_editor)

    def _key(self, app_label: str) -> Key:
        app, _, name = self.model_name.rpartition(".")
        return app or app_label, name.lower()

    def _model(self, app_label: str, state: ProjectState) -> ModelState:
        model: ModelState | None = state.models.get(self._key(app_label))
        if model is None:
            raise UsageError(
                f'there is no model "{self.model_name}" at this point of {app_label}\'s migrations',
                'Name a model, as "Ticket" or "other_app.Ticket", after the step that creates it.',
            )
        return model

    def _followed(self, app_label: str, state: ProjectState) -> _Followed | None:
        all_followed: dict[str, _Followed] = self._model(app_label, state).options.get(
            _FOLLOWED, {}
        )
        return all_followed.get(self.collection)

    def _note(self, app_label: str, state: ProjectState, followed: _Followed | None) -> None:
        options = self._model(app_label, state).options
        options[_FOLLOWED] = options.get(_FOLLOWED, {}) | {self.collection: followed}

    def _belongs(self, app_label: str, editor: Editor, state: ProjectState) -> bool:
        """An unmanaged model's table is followed too, as that is what was asked for."""
        model = state.apps.get_model(*self._key(app_label))
        return editor.connection.vendor == "postgresql" and router.allow_migrate_model(
            editor.connection.alias, model
        )

    def _drop(self, editor: Editor) -> None:
        dropping = (
            "if to_regnamespace('ragsql') is not null then perform ragsql.drop_collection(name)\n"
            f"from ragsql.collections where name = {sql.quote(self.collection)}; end if;"
        )
        editor.execute(_block(dropping), None)


class FollowTable(_CollectionOperation):
    """Keeps a collection in step with a model's table, and installs ragsql if need be.

    A later one for the same collection replaces this one, and going back restores it.
    """

    category = OperationCategory.ADDITION

    def __init__(
        self,
        model_name: str,
        collection: str,
        content: Sequence[str],  # squashmigrations would drop what is passed only by keyword.
        title: str | None = None,
        metadata: Sequence[str] = (),
        where: Q | str | None = None,
        tenant: str | None = None,
        formats: Json | None = None,
        columns: dict[str, str] | None = None,
        watch: dict[str, str] | None = None,
        expose: Sequence[str] = (),
        embedder: str | None = None,
        dimensions: int | None = None,
        language: str | None = None,
    ) -> None:
        super().__init__(model_name, collection)
        self.creation = {"embedder": embedder, "dimensions": dimensions, "language": language}
        self.layout: Json = {"content": content, "title": title, "metadata": metadata}
        self.layout |= {"where": where, "tenant": tenant, "formats": formats}
        self.layout |= {"columns": columns, "watch": watch, "expose": expose}

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        self._note(app_label, state, _Followed(self, _unrendered(state), self._key(app_label)))

    def warn_of_lost_guards(self, former: "FollowTable") -> None:
        for guard in ("tenant", "where"):
            if former.layout[guard] and not self.layout[guard]:
                warnings.warn(
                    f'collection "{self.collection}" no longer has a {guard}, so a search finds '
                    "more rows. To keep it, name it in the new FollowTable too.",
                    stacklevel=2,
                )

    def describe(self) -> str:
        return f'Follow {self.model_name} into the collection "{self.collection}"'

    @property
    def migration_name_fragment(self) -> str:
        return f"follow_{self.model_name.rpartition('.')[2].lower()}"


class UnfollowTable(_CollectionOperation):
    """Deletes the collection that follows a model's table. Going back fills it again."""

    category = OperationCategory.REMOVAL

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        self._note(app_label, state, None)

    def describe(self) -> str:
        return f'Delete the collection "{self.collection}", which follows {self.model_name}'


def _unrendered(state: ProjectState) -> ProjectState:
    """A copy that is quick to make, as `clone` also copies the classes."""
    models = {key: model.clone() for key, model in state.models.items()}
    return ProjectState(models, state.real_apps)


def _call(function: str, **arguments: object) -> str:
    given = (
        f"{name} => {sql.quote(json.dumps(value) if isinstance(value, dict) else value)}"
        for name, value in arguments.items()
        if value is not None
    )
    return f"perform ragsql.{function}({', '.join(given)});"


def _block(statements: str) -> str:
    return f"do $following$ begin\n{statements}\nend $following$"
