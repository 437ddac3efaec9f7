"""Django on a test's database. Its models come from migrations, so each test can have its own."""

import django
import pytest
from django.conf import settings
from django.db import connections
from django.db.migrations import Migration
from django.db.migrations.state import ProjectState
from psycopg.conninfo import conninfo_to_dict

from ragsql.django import clients, sources

POSTGRES = "django.db.backends.postgresql"

settings.configure(
    DATABASES={
        "default": {"ENGINE": POSTGRES, "TIME_ZONE": "Asia/Tokyo"},
        "other": {"ENGINE": POSTGRES},
        "sqlite": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"},
    },
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
)
django.setup()


class Project:
    """The app `desk`, migrated as Django's executor does it."""

    def __init__(self, alias, url=None, **options):
        self.connection, self.state, self._applied = connections[alias], ProjectState(), []
        if url:
            self.connect(url, **options)

    def connect(self, url, **options):
        parts = conninfo_to_dict(url)
        self.connection.close()
        self.connection.settings_dict.update(NAME=parts.pop("dbname"), OPTIONS=parts | options)

    def __getitem__(self, name):
        return self.state.apps.get_model("desk", name)

    def migrate(self, *operations, atomic=True, only_sql=False):
        migration = Migration(str(len(self._applied)), "desk")
        migration.operations, migration.atomic = operations, atomic
        with self.connection.schema_editor(collect_sql=only_sql, atomic=atomic) as editor:
            state = migration.apply(self.state.clone(), editor, only_sql)
        self._applied.append((migration, self.state))
        self.state = state
        self.state.clear_delayed_apps_cache()
        return "\n".join(editor.collected_sql) if only_sql else None

    def go_back(self, only_sql=False):
        migration, self.state = self._applied.pop()
        with self.connection.schema_editor(collect_sql=only_sql, atomic=migration.atomic) as editor:
            migration.unapply(self.state.clone(), editor, only_sql)
        return "\n".join(editor.collected_sql) if only_sql else None


@pytest.fixture
def new_project(new_database):
    yield Project
    connections.close_all()
    clients._first.clear()
    sources._known.clear()


@pytest.fixture
def project(new_project, new_database, bare_template):
    return new_project("default", new_database(bare_template))
