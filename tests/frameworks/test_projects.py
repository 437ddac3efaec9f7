"""The help desk and the manual's recipes, run as their readers would run them."""

import ast
import asyncio
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import psycopg
import pytest
from files import write
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

import ragsql

ROOT = Path(__file__).parents[2]
DESK = ROOT / "examples/helpdesk"


def python(folder, *arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def files_of(page):
    """Each block of Python starts with the name of its file."""
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "docs" / page).read_text())
    assert blocks
    return [block.removeprefix("# ").split("\n", 1) for block in blocks]


def test_only_ragsql_django_needs_django():
    modules = (file for file in (ROOT / "ragsql").rglob("*.py") if "django" not in file.parts[-2:])
    imported = {
        name
        for file in modules
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
    }
    assert "psycopg" in imported
    assert not [name for name in imported if "django" in name.split(".")]


def test_the_django_page_shows_the_help_desks_code():
    for name, code in files_of("django.md"):
        rest = map(str.strip, (DESK / name).read_text().splitlines())  # Each line comes later.
        assert [line for line in code.splitlines() if line and line.strip() not in rest] == []


def test_the_help_desk_migrates_forwards_and_back_with_its_rows(new_database):
    url = new_database()

    def manage(*arguments):
        python(DESK, "manage.py", *arguments, RAGSQL_DATABASE_URL=url)

    def findable():
        assert not rag.drain().failed
        words = ("toner", "summary", "strong")
        return [word for word in words if rag.search(word, "articles", mode="keyword", tenant=1)]

    manage("migrate", "desk", "0002")
    with psycopg.connect(url, autocommit=True) as connection:
        rag = ragsql.connect(connection)
        connection.execute("""
            insert into desk_org values (1, 'north');
            insert into desk_article (org_id, title, html, is_draft)
            values (1, 'Printers', '<strong>Toner</strong>', false)""")
        assert findable() == ["toner"]
        assert not rag.collections.show("articles")["embeds_in_sql"]  # That would slow each test.
        manage("migrate")
        manage("makemigrations", "--check")
        connection.execute("update desk_article set summary = 'A summary'")
        assert findable() == ["toner", "summary"]
        manage("migrate", "desk", "0002")
        assert findable() == ["toner"]
        manage("migrate", "desk", "zero")
        assert rag.collections.list() == []


@pytest.mark.parametrize(
    "runner",
    [["manage.py", "test", "--noinput"], ["-m", "pytest", "-p", "no:cacheprovider"]],
    ids=["django", "pytest"],
)
def test_the_help_desks_own_tests_pass(postgres, new_database, runner):
    output = python(DESK, *runner, RAGSQL_DATABASE_URL=postgres.as_superuser(new_database()))
    assert re.search(r"Ran \d\d+ tests|\d\d+ passed", output)


def test_the_help_desks_migrations_can_be_squashed_and_printed(new_database, tmp_path):
    url, desk = new_database(), shutil.copytree(DESK, tmp_path / "desk")
    for command in (
        "squashmigrations desk 0003 --squashed-name all --noinput",
        "sqlmigrate desk 0001_all",
    ):
        script = python(desk, "manage.py", *command.split(), RAGSQL_DATABASE_URL=url)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(script)
        follows = ragsql.connect(connection).collections.show("articles")["follows"]
    assert (follows["content"], follows["tenant"]) == (["summary", "body"], "org_id")


MODELS = """
    from sqlalchemy import ForeignKey
    from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

    class Base(DeclarativeBase):
        id: Mapped[int] = mapped_column(primary_key=True)
        body: Mapped[str] = mapped_column(default="")

    class Comment(Base):
        __tablename__ = "comments"
        ticket_id: Mapped[int] = mapped_column(ForeignKey("tickets.id"), index=True)

    class Ticket(Base):
        __tablename__ = "tickets"
        org_id: Mapped[int]
        subject: Mapped[str]
        comments: Mapped[list[Comment]] = relationship()
"""


@pytest.fixture
def alembic(new_database, tmp_path, monkeypatch):
    """A project as `alembic init` makes it, with tickets and comments, and the page's files."""
    url = new_database()
    parts = conninfo_to_dict(url)
    address = URL.create("postgresql+psycopg", database=parts.pop("dbname"), query=parts)
    monkeypatch.setenv("DATABASE_URL", address.render_as_string(hide_password=False))

    def run(*arguments):
        line = [sys.executable, "-m", "alembic", *arguments]
        return subprocess.check_output(line, cwd=tmp_path, text=True)

    run("init", "migrations")
    settings = """
        import os, models
        target_metadata = models.Base.metadata
        config.set_main_option("sqlalchemy.url", os.environ["DATABASE_URL"].replace("%", "%%"))
    """
    env = tmp_path / "migrations/env.py"
    env.write_text(env.read_text().replace("target_metadata = None", textwrap.dedent(settings)))
    write(tmp_path, {"models.py": textwrap.dedent(MODELS)})
    run("revision", "--autogenerate", "--rev-id", "0001")
    write(tmp_path, dict(files_of("sqlalchemy.md")))
    return run, url


def test_the_sqlalchemy_page_migrates_searches_and_goes_back(alembic, tmp_path, monkeypatch):
    run, url = alembic
    assert "1 passed" in python(tmp_path, "-m", "pytest", "test_search.py")
    run("check")

    monkeypatch.syspath_prepend(tmp_path)
    exec((tmp_path / "search.py").read_text(), recipe := {})

    async def request():
        engine = create_async_engine(os.environ["DATABASE_URL"])
        async with await ragsql.connect_async(url) as rag, AsyncSession(engine) as session:
            session.add_all(recipe["Ticket"](org_id=n, subject=f"Printer {n}") for n in (1, 2))
            hits = await recipe["search_async"](rag, session, "printer", 2)
        await engine.dispose()
        return [hit.title for hit in hits]

    assert asyncio.run(request()) == ["Printer 2"]
    run("downgrade", "base")
    with ragsql.connect(url) as rag:
        assert rag.collections.list() == []


def test_the_sql_that_alembic_prints_does_the_same(alembic):
    run, url = alembic
    script = run("upgrade", "head", "--sql")
    assert ragsql.Admin().migration_script().strip() in script
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("drop table alembic_version")  # Autogenerate made it.
        connection.execute(script)
        connection.execute("insert into tickets (org_id, subject, body) values (1, 'Printer', '')")
        assert ragsql.connect(connection).search("printer", "tickets", mode="keyword", tenant=1)
