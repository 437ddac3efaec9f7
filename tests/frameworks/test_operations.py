"""FollowTable in migrations, forwards and back."""

import pytest
from django.db import DatabaseError, ProgrammingError, connections, models
from django.db.migrations import (
    AddField,
    AlterField,
    AlterModelOptions,
    CreateModel,
    DeleteModel,
    RemoveField,
    RenameField,
    RenameModel,
    RunSQL,
)
from django.db.migrations.autodetector import MigrationAutodetector
from django.db.migrations.state import ProjectState
from django.db.migrations.writer import OperationWriter
from django.db.models import Q
from django.test import override_settings

import ragsql
from ragsql.django import FollowTable, UnfollowTable, client, search

pytestmark = pytest.mark.usefixtures("embedding_server")

ID = ("id", models.BigAutoField(primary_key=True))


def text(name):
    return name, models.TextField(default="")


TICKET = CreateModel("Ticket", [ID, text("body"), text("note")])


def follow(*content, model="Ticket", **others):
    embedder = {"embedder": "ollama:words-8", "dimensions": 8}
    return FollowTable(model, "tickets", content=content, **embedder, **others)


def findable(project, words="toner paper cable", model="Ticket"):
    """Those of the words that lead to a row, once a worker has run."""
    alias = project.connection.alias
    assert not client(alias).drain().failed
    rows = project[model].objects.using(alias)
    return " ".join(w for w in words.split() if search(rows, w, "tickets", mode="keyword"))


def value(project, query):
    with project.connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchone()[0] if cursor.description else None


def traces(project):
    """How many collections and triggers there are."""
    triggers = value(project, "select count(*) from pg_trigger where tgname ^@ 'ragsql'")
    return triggers + value(project, "select count(*) from ragsql.collections")


def is_installed(project):
    return value(project, "select to_regnamespace('ragsql') is not null")


@pytest.fixture
def followed(project):
    project.migrate(TICKET, follow("body"))
    project["Ticket"].objects.create(body="toner", note="paper")
    return project


@pytest.mark.parametrize("atomic", [True, False])
def test_it_installs_ragsql_takes_in_the_rows_and_goes_back(new_project, new_database, atomic):
    project = new_project("default", new_database())
    project.migrate(TICKET)
    project["Ticket"].objects.create(body="toner", note="paper")
    for _ in range(2):
        project.migrate(follow("body"), AddField("Ticket", *text("more")), atomic=atomic)
        assert findable(project) == "toner"
        project.go_back()
        assert traces(project) == 0
    assert project["Ticket"].objects.get().body == "toner"


def test_a_migration_that_fails_leaves_nothing(new_project, new_database):
    project = new_project("default", new_database())
    with pytest.raises(ProgrammingError, match="no_such_table"):
        project.migrate(TICKET, follow("body"), RunSQL("table no_such_table"))
    assert not is_installed(project)


def test_the_sql_that_it_prints_does_the_same(new_project, new_database):
    project = new_project("default", new_database())
    where = ~Q(body__startswith="100% 'done' \\")
    scripts = [
        project.migrate(TICKET, follow("body", where=where), only_sql=True),
        project.migrate(follow("note"), only_sql=True),
    ]
    assert not is_installed(project)
    value(project, scripts[0])
    project["Ticket"].objects.create(body="toner", note="paper")
    project["Ticket"].objects.create(body="100% 'done' \\ cable")
    assert findable(project) == "toner"
    value(project, scripts[1])
    assert findable(project) == "paper"
    value(project, project.go_back(only_sql=True))
    assert findable(project) == "toner"
    value(project, project.go_back(only_sql=True))
    assert traces(project) == 0


class OnlyOther:
    def allow_migrate(self, db, app_label, **hints):
        return db != "default"

    def db_for_read(self, model, **hints):
        return "other"

    db_for_write = db_for_read


@override_settings(DATABASE_ROUTERS=[OnlyOther()])
def test_routers_choose_the_database_and_other_kinds_are_skipped(
    new_project, new_database, bare_template
):
    default = new_project("default", new_database())
    other = new_project("other", new_database(bare_template))
    projects = default, other, new_project("sqlite")
    for project in projects:
        project.migrate(TICKET, follow("body"))
    row = other["Ticket"].objects.create(body="toner")
    assert list(search(other["Ticket"].objects, "toner", "tickets", mode="keyword")) == [row]
    for project in projects:
        project.go_back()
    assert not is_installed(default)
    assert traces(other) == 0
    assert not connections["sqlite"].introspection.table_names()


RENAME = RenameField("Ticket", "body", "text")
LATER = {
    "other columns": ([[follow("body", "note")]], "toner paper"),
    "a rename": ([[RENAME]], "toner"),
    "a rename, and then it": ([[RENAME, follow("text", "note")]], "toner paper"),
    "a rename in a migration before": ([[RENAME], [follow("text", "note")]], "toner paper"),
    "it, and then a rename": ([[follow("note"), RENAME]], "paper"),
    "twice in one": ([[follow("note"), follow("note", "body")]], "toner paper"),
    "a new type": (
        [[AlterField("Ticket", "body", models.CharField(max_length=9)), follow("note")]],
        "paper",
    ),
    "a new column": (
        [[AddField("Ticket", "more", models.TextField(default="cable")), follow("more")]],
        "cable",
    ),
    "other options": (
        [[AlterModelOptions("Ticket", {"ordering": ["id"]}), follow("note")]],
        "paper",
    ),
    "a condition": ([[follow("body", where=Q(note="x"))]], ""),
}


@pytest.mark.parametrize(("migrations", "words"), LATER.values(), ids=LATER)
def test_later_migrations_change_what_is_followed_and_go_back(followed, migrations, words):
    for operations in migrations:
        followed.migrate(*operations)
    assert findable(followed) == words
    for _ in migrations:
        followed.go_back()
        assert findable(followed) == "toner"
    followed.go_back()
    assert traces(followed) == 0


def test_a_renamed_model_goes_back(followed):
    followed.migrate(RenameModel("Ticket", "Issue"))
    followed.migrate(follow("note", model="Issue"))
    assert findable(followed, model="Issue") == "paper"
    followed.go_back()
    assert findable(followed, model="Issue") == "toner"
    followed.go_back()
    assert findable(followed) == "toner"


def test_going_back_brings_back_a_removed_column(followed):
    followed.migrate(RemoveField("Ticket", "body"), follow("note"))
    assert findable(followed) == "paper"
    followed.go_back()
    followed["Ticket"].objects.update(body="cable")
    assert findable(followed) == "cable"


def test_a_column_that_is_still_gone_does_not_stop_going_back(followed):
    followed.migrate(RemoveField("Ticket", "body"))
    followed.migrate(follow("note"))
    warnings = []
    followed.connection.connection.add_notice_handler(lambda n: warnings.append(n.message_primary))
    followed.go_back()
    assert findable(followed) == "paper"
    assert "keeps its newer columns" in warnings[-1]


def test_a_squashed_migration_goes_back_to_nothing(project):
    project.migrate(TICKET)
    project.migrate(follow("body"), follow("note"))
    project.go_back()
    assert traces(project) == 0


def test_unfollowing_deletes_the_collection_and_goes_back(followed):
    followed.migrate(UnfollowTable("Ticket", "tickets"), DeleteModel("Ticket"))
    assert traces(followed) == 0
    followed.go_back()
    followed["Ticket"].objects.create(body="cable")
    assert findable(followed) == "cable"


def test_makemigrations_sees_no_change_and_can_write_it_out(followed):
    TICKET.state_forwards("desk", declared := ProjectState())
    assert not MigrationAutodetector(followed.state, declared)._detect_changes()
    operation = follow("body", where=Q(note="x"), formats={"body": "html"})
    source, imports = OperationWriter(operation, indentation=0).serialize()
    exec("\n".join(imports), names := {})
    [written] = eval(source, names)
    assert (written.layout, written.creation) == (operation.layout, operation.creation)


def test_names_may_lead_through_relations(project):
    def link(to, **options):
        return models.ForeignKey(to, models.CASCADE, null=True, **options)

    project.migrate(
        CreateModel("User", [ID, ("name", models.TextField(db_column="Full Name"))]),
        CreateModel("Tag", [ID, text("name")], {"db_table": "Tags"}),
        CreateModel(
            "Ticket",
            [
                *(ID, text("body"), ("owner", link("desk.User")), ("parent", link("desk.Ticket"))),
                ("tags", models.ManyToManyField("desk.Tag")),
            ],
        ),
        CreateModel(
            "Comment",
            [
                *(ID, text("body"), ("author", link("desk.User"))),
                ("ticket", link("desk.Ticket", related_name="comments")),
            ],
        ),
        follow(
            *("body", "comments__body", "comments__author__name", "tags__name", "parent__body"),
            title="owner__name",
            metadata=["owner", "tags__name"],
        ),
    )
    ann, bob = (project["User"].objects.create(name=name) for name in ("ann", "bob"))
    parent = project["Ticket"].objects.create(body="outage")
    ticket = project["Ticket"].objects.create(body="toner", owner=ann, parent=parent)
    comment = ticket.comments.create(body="paper", author=bob)
    tags = [ticket.tags.create(name=name) for name in ("cable", "urgent")]

    def hit():
        assert not client().drain().failed
        found = (
            search(project["Ticket"].objects, "toner", "tickets", mode="keyword").get().search_hit
        )
        return found["title"], " ".join(found["content"].split()), found["metadata"]

    metadata = {"owner_id": ann.pk, "tags__name": ["cable", "urgent"]}
    assert hit() == ("ann", "toner paper bob cable urgent outage", metadata)
    for row, field, new in [
        (ann, "name", "anna"),
        (bob, "name", "robert"),
        (comment, "body", "card"),
        (tags[0], "name", "wire"),
        (parent, "body", "storm"),
    ]:
        setattr(row, field, new)
        row.save()
        assert new in " ".join(hit()[:2]).split()
    ticket.tags.remove(tags[1])
    comment.delete()
    assert hit() == ("anna", "toner wire storm", metadata | {"tags__name": ["wire"]})
    ticket.tags.clear()
    assert hit()[2]["tags__name"] == []
    rows = project["Ticket"].objects
    assert search(rows, "toner", "tickets", mode="keyword", where="tags__name <> 'wire'").exists()


def test_mistakes_name_the_fix(project):
    files = [ID, ("ticket", models.ForeignKey("desk.Ticket", models.CASCADE))]
    files += [("data", models.BinaryField()), ("scan", models.FileField())]
    project.migrate(TICKET, CreateModel("File", files))
    with pytest.raises(ragsql.UsageError, match="Pass the model's name"):
        follow("body", model=project["Ticket"])
    for operation, message in [
        (follow("body", model="desk_ticket"), 'no model "desk_ticket"'),
        (follow("bdy"), "Use one of: id, body, note"),
        (follow("file__name"), 'no field "file__name"'),
        (follow("file__data"), "collection of its own"),
        (follow("body", where=Q(file__id=1)), "where can't be.*use columns"),
        (follow("file"), '"file__FIELD"'),
        (follow("ticket__body", model="File", title="ticket"), '"ticket__FIELD"'),
        (follow("scan", model="File", formats={"scan": "pdf"}), "holds only a name"),
        (follow("scan", model="File", tenant="ticket__note"), "not a field of File itself"),
        (follow("body", watch={"File": "ticket"}), "not that of a model"),
    ]:
        with pytest.raises(Exception, match=message) as raised:
            project.migrate(operation)
        assert isinstance(raised.value, ragsql.UsageError | DatabaseError)
    assert traces(project) == 0


def test_it_warns_of_a_guard_that_is_left_out(project):
    project.migrate(TICKET, follow("body", tenant="note", where=Q(id__gt=0)))
    with pytest.warns(UserWarning, match="no longer has a tenant"):
        project.migrate(follow("body", where=Q(id__gt=1)))


def test_a_search_asks_for_a_migration_once_a_related_field_is_renamed(project):
    ticket = ("ticket", models.ForeignKey("desk.Ticket", models.CASCADE))
    project.migrate(TICKET, CreateModel("Reply", [ID, ticket, text("body")]), follow("reply__body"))
    project.migrate(RenameField("Reply", "body", "words"))
    with pytest.raises(ragsql.Error, match="Add a migration with a FollowTable"):
        list(search(project["Ticket"].objects, "toner", "tickets", mode="keyword"))
