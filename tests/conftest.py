"""A real PostgreSQL for every test: the one at RAGSQL_TEST_URL, a container, or an embedded one."""

import os
import signal
import uuid
from contextlib import contextmanager, nullcontext, suppress

import psycopg
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from psycopg.conninfo import make_conninfo

import ragsql
from ragsql.cli import main
from ragsql.local.postgres import SUPERUSER, Server

pytest_plugins = ["chat_support", "embedding_support"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A background job starts with these ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

PASSWORD = "test-password"

# For an embedded server whose databases live for a moment, and are never recovered. Making or
# dropping one forces a checkpoint, and goes through all the shared buffers.
THROWAWAY = {
    "fsync": "off",
    "full_page_writes": "off",
    "checkpoint_flush_after": "0",
    "bgwriter_lru_maxpages": "0",
    "shared_buffers": "256MB",
}

# These hold the longest tests. They go first, so that the workers end together.
LONG = (
    "test_soak.py",
    "test_many_collections.py",
    "test_upgrade.py",
    "test_model.py",
    "test_docs.py",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONG)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI skips nothing: {report.longrepr}"
    return report


pytest_make_collect_report = pytest_runtest_makereport


class Postgres:
    """A server on which tests make databases and roles. As on a managed host, owners are plain."""

    def __init__(self, superuser_url):
        self.superuser_url = superuser_url
        self.connection = psycopg.connect(superuser_url, autocommit=True)
        self.databases, self.templates, self.roles = [], [], []
        self.owner = self.role()

    def run(self, statement, database=None):
        with self.superuser(database) if database else nullcontext(self.connection) as connection:
            connection.execute(statement)

    def as_superuser(self, url):
        return make_conninfo(self.superuser_url, dbname=name_of(url))

    def superuser(self, url):
        return psycopg.connect(self.as_superuser(url), autocommit=True)

    def as_role(self, url, role):
        return make_conninfo(url, user=role, password=PASSWORD)

    def role(self):
        self.roles.append(name := f"role_{uuid.uuid4().hex[:12]}")
        self.run(f"create role {name} login password '{PASSWORD}'")
        return name

    def database(self, options="template template0", pgvector="public"):
        self.databases.append(name := f"test_{uuid.uuid4().hex[:12]}")
        self.run(f"create database {name} owner {self.owner} {options}")
        url = self.as_role(make_conninfo(self.superuser_url, dbname=name), self.owner)
        if pgvector and "template0" in options:  # Any other template has it.
            self.run(
                f"""create schema if not exists {pgvector};
                    grant usage on schema {pgvector} to public;
                    create extension if not exists vector schema {pgvector}""",
                url,
            )
        return url

    def template(self, weights):
        """Makes a database that lasts to the end, and gives the options that copy it."""
        with ragsql.connect(self.database()) as rag:
            rag.collections.create("first", weights=weights)
            rag.collections.delete("first")
        self.templates.append(name := self.databases.pop())
        return f"template {name} strategy file_copy"

    def drop_databases(self, keep=0):
        while len(self.databases) > keep:
            self.run(f"drop database {self.databases.pop()} with (force)")

    def clean(self):
        self.databases += self.templates
        self.drop_databases()
        self.run(f"drop role {', '.join(self.roles)}")


def name_of(url):
    return psycopg.conninfo.conninfo_to_dict(url)["dbname"]


def docker_answers():
    import docker

    with suppress(docker.errors.DockerException, OSError):
        return docker.from_env(timeout=5).ping()
    return False


@contextmanager
def running(server):
    try:
        server.start()
        settings = "".join(f"{name} = {value}\n" for name, value in THROWAWAY.items())
        (server.data / "postgresql.auto.conf").write_text(settings)
        server.stop()
        server.start()
        yield Postgres(server.url(SUPERUSER))
    finally:
        server.stop()


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    version = int(os.environ.get("RAGSQL_TEST_POSTGRES", 18))
    if url := os.environ.get("RAGSQL_TEST_URL"):
        yield (given := Postgres(url))
        given.clean()
    elif docker_answers():
        from testcontainers.postgres import PostgresContainer

        with PostgresContainer(f"pgvector/pgvector:pg{version}", driver=None) as container:
            yield Postgres(container.get_connection_url())
    else:
        with running(Server(tmp_path_factory.mktemp("pg"), version)) as embedded:
            yield embedded


@pytest.fixture(scope="session")
def template(postgres):
    """A database with the schema and the default model's weights, but no collection."""
    return postgres.template(weights=True)


@pytest.fixture(scope="session")
def bare_template(postgres):
    """The same without the weights. A collection that wants them loads them, in some seconds."""
    return postgres.template(weights=False)


@pytest.fixture
def new_database(postgres):
    """Makes empty databases that last for one test."""
    before = len(postgres.databases)
    yield postgres.database
    postgres.drop_databases(keep=before)


@pytest.fixture
def url(new_database, request):
    """A test with the mock embedder starts without the weights, unless it asks for `template`."""
    asked = request.fixturenames
    is_bare = "embedding_server" in asked and "template" not in asked
    return new_database(request.getfixturevalue("bare_template" if is_bare else "template"))


@pytest.fixture
def rag(url):
    with ragsql.connect(url) as client:
        yield client


@pytest.fixture
def connection(url):
    with psycopg.connect(url, autocommit=True) as opened:
        yield opened


@pytest.fixture
def sql(connection):
    """Runs a statement as any other program would, and gives its rows."""

    def run(statement, *params):
        cursor = connection.execute(statement, params or None)
        return cursor.fetchall() if cursor.description else None

    return run


@pytest.fixture
def cli(url):
    def run(*arguments, input=None):
        return CliRunner().invoke(
            main,
            [str(argument) for argument in arguments],
            input=input,
            env={"RAGSQL_DATABASE_URL": url},
            catch_exceptions=False,
        )

    return run


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A RAGSQL_HOME of its own. The first command starts its server, and the end stops it."""
    monkeypatch.setenv("RAGSQL_HOME", str(folder := tmp_path / "home"))
    yield folder
    Server(folder).stop()


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "docs").mkdir()
    return path


@pytest.fixture(autouse=True, scope="session")
def _never_the_developers_own_database(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAGSQL_DATABASE_URL", raising=False)
        patch.setenv("RAGSQL_HOME", str(tmp_path_factory.mktemp("home")))
        yield
