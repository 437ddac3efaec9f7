"""`search` gives a QuerySet like any other, whose rows are those that SQL's search gives."""

import datetime
import decimal
import random
import uuid

import pytest
from django.core.paginator import Paginator
from django.db import connection, models, transaction
from django.db.migrations import CreateModel
from django.db.models import Avg, Count, Exists, F, OuterRef, Prefetch, Q, Window
from django.db.models.functions import RowNumber
from django.test.utils import CaptureQueriesContext
from django.utils.functional import SimpleLazyObject
from hypothesis import given, settings
from hypothesis import strategies as st

import ragsql
from ragsql.django import FollowTable, client, highlighted, querysets, search

EMBEDDER = {"embedder": "ollama:words-32", "dimensions": 32}
WORDS = ["printer", "toner", "paper", "screen", "cable", "laptop", "invoice", "refund", "login"]
ID = ("id", models.BigAutoField(primary_key=True))
ROWS = 240


@pytest.fixture
def desk(project, embedding_server):
    org = models.ForeignKey("desk.Org", models.CASCADE, related_name="tickets")
    ticket = models.ForeignKey("desk.Ticket", models.CASCADE, related_name="comments")
    project.migrate(
        CreateModel("Org", [ID]),
        CreateModel(
            "Ticket",
            [ID, ("org", org), ("body", models.TextField()), ("size", models.IntegerField())],
        ),
        CreateModel("Comment", [ID, ("ticket", ticket)]),
        FollowTable("Ticket", "tickets", content=["body"], metadata=["size"], **EMBEDDER),
    )
    return project


@pytest.fixture(scope="module")
def filled():
    return {}


@pytest.fixture
def tickets(desk, filled, postgres, new_database):
    """The first test fills a database, and each gets a copy."""
    if not filled:
        fill(desk)
        connection.close()
        postgres.templates.append(name := postgres.databases.pop())
        filled["options"] = f"template {name} strategy file_copy"
    desk.connect(new_database(filled["options"]))
    return desk["Ticket"].objects


def fill(desk):
    """Some tickets have several passages. Each has `size % 4` comments."""
    chance, Ticket = random.Random(0), desk["Ticket"]
    orgs = [desk["Org"].objects.create() for _ in range(3)]

    def body(number):
        sections = (" ".join(chance.choices(WORDS, k=5)) for _ in range(1 if number % 9 else 3))
        return "\n\n".join(f"# Part {number} {i}\n\n{text}" for i, text in enumerate(sections))

    made = Ticket.objects.bulk_create(
        Ticket(org=orgs[n % 3], body=body(n), size=n) for n in range(ROWS)
    )
    Comment = desk["Comment"]
    Comment.objects.bulk_create(Comment(ticket=t) for t in made for _ in range(t.size % 4))
    assert not client().drain().failed


def ids(rows):
    return [row.pk for row in rows]


def expected(rows, query, **options):
    uris = [str(key) for key in ids(rows)]
    options["sort"] = None if "min_confidence" in options else "relevance"
    found = client().find(
        query, collection="tickets", uris=uris, k=1000, distinct="document", **options
    )
    return [int(hit["uri"]) for hit in found["hits"]]


@pytest.fixture
def requests(monkeypatch):
    """Those of the searches that are run."""
    asked, find = [], ragsql.Client.find
    monkeypatch.setattr(
        ragsql.Client,
        "find",
        lambda *a, **request: asked.append(request) or find(*a, **request),
    )
    return asked


CONDITIONS = st.recursive(
    st.one_of(
        st.builds(Q, size__lt=st.integers(0, ROWS)),
        st.builds(Q, size__in=st.lists(st.integers(0, ROWS), max_size=3)),
        st.builds(Q, org=st.integers(1, 3)),
        st.builds(Q, body__contains=st.sampled_from(WORDS)),
    ),
    lambda one: st.one_of(
        one.map(lambda q: ~q), st.builds(Q.__or__, one, one), st.builds(Q.__and__, one, one)
    ),
    max_leaves=3,
)


def test_any_filters_and_slice_give_that_part_of_sqls_list(tickets):
    @settings(max_examples=30)
    @given(
        before=CONDITIONS,
        after=st.just(Q()) | CONDITIONS,
        words=st.lists(st.sampled_from(WORDS), min_size=1, max_size=2),
        mode=st.sampled_from(["hybrid", "keyword", "dense"]),
        cut=st.sampled_from([{}, {"min_confidence": 0}, {"min_confidence": 0.5}]),
        start=st.integers(0, 60),
        size=st.integers(0, 12),
    )
    def check(before, after, words, mode, cut, start, size):
        query = " ".join(words)
        found = search(tickets.filter(before), query, "tickets", mode=mode, **cut).filter(after)
        listed = expected(tickets.filter(before, after), query, mode=mode, **cut)
        assert ids(found[start : start + size]) == listed[start : start + size]
        assert found.count() == len(listed)
        assert found.exists() == bool(listed)

    check()


def test_unrelated_rows_are_not_counted_sorted_updated_or_deleted(desk):
    tickets, org = desk["Ticket"].objects, desk["Org"].objects.create()
    for size, body in enumerate(["refund", "printer toner", "login", "printer", "cable"]):
        tickets.create(org=org, size=size, body=body)
    client().drain()
    found = search(tickets, "printer", "tickets")
    assert [row.size for row in found.order_by("size")] == [1, 3]
    assert found.count() == found.update(size=9) == 2
    assert search(tickets, "printer", "tickets", min_confidence=0).count() == 5
    found.delete()
    assert sorted(tickets.values_list("body", flat=True)) == ["cable", "login", "refund"]


def test_a_table_that_is_not_read_yet_is_told_of_though_no_row_is_found(desk, caplog):
    desk["Ticket"].objects.create(org=desk["Org"].objects.create(), size=1, body="toner")
    desk.migrate(FollowTable("Ticket", "unread", content=["body"], **EMBEDDER))
    assert not search(desk["Ticket"].objects, "toner", "unread")
    assert "still to be read" in caplog.text


def test_a_filter_that_passes_few_rows_gets_them_though_others_are_better(tickets):
    worst = search(tickets, "printer", "tickets").last()
    assert worst.search_rank >= tickets.filter(body__contains="printer").count() > 100
    assert ids(search(tickets.filter(pk=worst.pk), "printer", "tickets", k=3)) == [worst.pk]
    assert ids(search(tickets, "printer", "tickets", k=3).filter(pk=worst.pk)) == [worst.pk]


def test_pages_hold_each_row_once(tickets):
    rows = tickets.exclude(org=2)
    pages = Paginator(search(rows, "toner cable", "tickets"), 10)
    assert pages.num_pages > 2
    assert [row.pk for page in pages for row in page] == expected(rows, "toner cable")


def test_a_page_is_logged_once_though_it_is_also_counted(tickets):
    client().log.turn_on("tickets")
    assert len(Paginator(search(tickets, "toner cable", "tickets"), 25).page(1)) == 25
    assert [(row["query"], row["searches"]) for row in client().log.queries("tickets")] == [
        ("toner cable", 1)
    ]


def test_it_searches_once_when_it_is_read_and_only_as_deep_as_the_slice(tickets, requests):
    with CaptureQueriesContext(connection) as queries:
        found = search(tickets.filter(org=1), "toner", "tickets").select_related("org")[5:15]
    assert not queries and not requests
    assert [row.search_rank for row in found] == list(range(6, 16))
    assert [request["k"] for request in requests] == [15]


def test_a_row_has_its_score_passage_and_highlights(desk):
    Ticket, org = desk["Ticket"], desk["Org"].objects.create()
    Ticket.objects.create(org=org, size=1, body="🖨 a < b & printers jam, 100% of it's pages")
    [row] = search(Ticket.objects, "printer", "tickets", mode="keyword")
    [hit] = client().find("printer", collection="tickets", mode="keyword")["hits"]
    assert (row.search_rank, row.search_score) == (1, hit["score"])
    assert row.search_hit == hit | {"corrected": None, "warnings": []}
    assert highlighted(row.search_hit) == (
        "🖨 a &lt; b &amp; <mark>printers</mark> jam, 100% of it&#x27;s pages"
    )


def test_a_row_tells_of_a_correction_and_of_an_embedder_that_is_down(tickets, embedding_server):
    mistyped = search(tickets, "invoce", "tickets", mode="keyword", typos=True)
    assert mistyped[0].search_hit["corrected"] == "invoice"
    embedding_server.refuse = lambda texts: (503, "down")
    assert "keywords only" in search(tickets, "toner", "tickets")[0].search_hit["warnings"][0]


def test_it_can_be_ordered_and_filtered_by_anything(tickets):
    found = search(tickets, "paper", "tickets", k=40)
    rows = list(found.all())
    assert ids(found.reverse()[:3]) == ids(rows[::-1][:3])
    assert ids(found.order_by("-size")[:3]) == sorted(ids(rows), reverse=True)[:3]
    assert ids(found.filter(search_rank__gt=30)[:2]) == ids(rows[30:32])
    assert ids(found.exclude(search_score__gt=rows[20].search_score)[:1]) == ids(rows[20:21])
    assert ids(found.filter(search_hit__uri=str(rows[7].pk))[:1]) == ids(rows[7:8])
    boosted = found.annotate(total=F("search_score") + F("size")).order_by("-total")
    assert boosted[0] == max(rows, key=lambda row: row.search_score + row.size)
    assert list(found.values_list("pk", flat=True)[:3]) == ids(rows[:3])
    assert list(found.values("search_rank")[:1]) == [{"search_rank": 1}]
    assert ids(found.only("size").iterator(chunk_size=7)) == ids(rows)
    assert found.first() == rows[0]
    assert found.aggregate(mean=Avg("size")) == {"mean": sum(row.size for row in rows) / 40}
    assert found[:4].count() == 4
    orgs = found.order_by().values_list("org", flat=True).distinct()
    assert sorted(orgs[:3]) == [1, 2, 3]
    best = found.order_by("org", "search_rank").distinct("org")[:3]
    assert ids(best) == [next(r.pk for r in rows if r.org_id == org) for org in (1, 2, 3)]


def test_joins_groups_and_windows(tickets):
    found, listed = search(tickets, "paper", "tickets", k=40), expected(tickets.all(), "paper")[:40]
    busy = expected([row for row in tickets.all() if row.size % 4 == 3], "paper")
    counted = {"replies": Count("comments")}
    assert ids(found.annotate(**counted).filter(replies=3)[:5]) == busy[:5]
    assert ids(search(tickets.annotate(**counted).filter(replies=3), "paper", "tickets")) == busy
    assert found.annotate(**counted).filter(replies=3).count() == len(busy[:40])

    answered = expected(tickets.filter(comments__isnull=False), "paper")
    assert ids(found.filter(comments__isnull=False).distinct()[:9]) == answered[:9]

    facets = found.order_by().values_list("org").annotate(hits=Count("pk")).filter(hits__gt=1)
    whole = tickets.filter(pk__in=listed).values_list("org").annotate(Count("pk"))
    assert sorted(facets[:3]) == sorted(whole)

    assert found.annotate(total=Window(Count("pk")))[0].total == 40
    place = Window(RowNumber(), partition_by="org", order_by="search_rank")
    assert len(found.annotate(place=place).filter(place__lte=2)[:9]) == 6


def test_it_combines_with_other_querysets(tickets, desk):
    found = search(tickets, "login", "tickets", k=5)
    listed = ids(found.all())
    other = tickets.exclude(pk__in=listed).first()
    assert ids(found | tickets.filter(pk=other.pk)) == [*listed, other.pk]
    assert ids(tickets.filter(pk=other.pk) | found) == [*listed, other.pk]
    assert ids(tickets.filter(org=2) & found) == expected(tickets.filter(org=2), "login")[:5]
    either = found.filter(org=1) | found.filter(org=2)
    assert ids(either) == expected(tickets.exclude(org=3), "login")[:5]

    second = search(tickets, "cable", "tickets", k=5)
    both = {*listed, *ids(second)}
    assert set(ids(found | second)) == set(ids(found.union(second))) == both
    assert set(ids(search(found, "cable", "tickets", min_confidence=0))) == set(listed)

    assert set(ids(tickets.filter(pk__in=found[:2]))) == set(listed[:2])
    assert tickets.exclude(pk__in=found).count() == ROWS - 5
    comments = desk["Comment"].objects
    assert (
        set(comments.filter(ticket__in=found)) == set(comments.filter(ticket__in=listed)) != set()
    )
    orgs = desk["Org"].objects.order_by("pk")
    first = search(tickets, "login", "tickets", k=1).filter(org=OuterRef("pk"))
    assert ids(orgs.filter(Exists(first))) == [found[0].org_id]
    [org] = orgs.filter(pk=3).prefetch_related(Prefetch("tickets", found, to_attr="best"))
    assert ids(org.best) == expected(tickets.filter(org=3), "login")[:5]


def test_it_updates_locks_and_deletes_only_its_rows(tickets):
    found = search(tickets.filter(org__pk__gt=1), "login", "tickets", k=5)
    listed = ids(found)
    with transaction.atomic():
        assert ids(found.select_for_update()) == listed
    assert found.update(org=1) == 5
    assert tickets.filter(pk__in=listed, org=1).count() == 5
    listed = ids(found.all())
    found.delete()
    assert (tickets.count(), tickets.filter(pk__in=listed).count()) == (ROWS - 5, 0)


def test_nothing_is_found_in_no_rows_or_for_no_words(tickets):
    for rows, query in ((tickets.none(), "toner"), (tickets.filter(pk__in=[]), "toner")):
        assert not search(rows, query, "tickets")
    for query in ("", " ", None):
        assert search(tickets, query, "tickets").count() == 0
    assert not search(tickets, "zebra", "tickets", mode="keyword")


def test_options_reach_the_search(tickets):
    small = search(tickets, "toner", "tickets", where="size < 7")
    assert ids(small) == expected(tickets.filter(size__lt=7), "toner")
    similar = ids(search(tickets.filter(org=1), None, "tickets", like="1")[:5])
    assert similar == expected(tickets.filter(org=1), None, like="1")[:5] != []


def test_a_tenant_is_searched_without_listing_its_rows(tickets, desk, requests):
    listed, org = expected(tickets.filter(org=2), "toner"), desk["Org"].objects.get(pk=2)
    desk.migrate(FollowTable("Ticket", "tickets", ["body"], metadata=["size"], tenant="org"))
    client().drain()
    for rows, tenant in ((tickets.all(), 2), (tickets.filter(org=2), "2"), (org.tickets, org)):
        assert set(ids(search(rows, "toner", "tickets", tenant=tenant))) == set(listed)
        assert requests[-1]["uris"] is None
    last = tickets.filter(org=2, pk=listed[-1])
    assert ids(search(last, "toner", "tickets", tenant=2, k=1)) == listed[-1:]
    assert not search(tickets.filter(org=1), "toner", "tickets", tenant=2)
    with pytest.raises(ragsql.UsageError, match=r"has tenants.*tenant=org"):
        list(search(tickets.filter(org=2), "toner", "tickets"))


def test_an_instance_is_the_tenant_that_a_filter_takes_it_for(project, embedding_server):
    branch = models.ForeignKey("desk.Branch", models.CASCADE, to_field="number")
    project.migrate(
        CreateModel("Branch", [ID, ("number", models.IntegerField(unique=True))]),
        CreateModel("Kiosk", [], {"proxy": True}, ["desk.Branch"]),
        CreateModel("Item", [ID, ("branch", branch), ("name", models.TextField())]),
        FollowTable("Item", "items", ["name"], tenant="branch", **EMBEDDER),
    )
    items = project["Item"].objects
    for number in (2, 1):
        items.create(branch=project["Branch"].objects.create(number=number), name="lamp")

    def found(tenant):
        return ids(search(items, "lamp", "items", tenant=tenant, mode="keyword"))

    first = project["Branch"].objects.get(pk=1)
    for tenant in (first, project["Kiosk"].objects.get(pk=1), SimpleLazyObject(lambda: first), 2):
        assert found(tenant) == ids(items.filter(branch=first)) == [1]
    with pytest.raises(ragsql.UsageError, match=r"instance of Item. Pass an instance of Branch"):
        found(items.first())


MOMENT = datetime.datetime(2026, 3, 4, 5, 6, 7, 89, datetime.UTC)
KEYS = {
    "uuid": (models.UUIDField(), [uuid.UUID(int=1), uuid.UUID(int=2**127)]),
    "text": (models.CharField(max_length=30), ['a "b", {c} 100% \\ é', "NULL"]),
    "decimal": (models.DecimalField(max_digits=5, decimal_places=2), [decimal.Decimal("1.50"), 2]),
    "float": (models.FloatField(), [0.1, 1e30]),
    "date": (models.DateField(), [datetime.date(2026, 3, 4), datetime.date(2026, 4, 3)]),
    "time": (models.DateTimeField(), [MOMENT, MOMENT.replace(microsecond=0)]),
    "duration": (models.DurationField(), [datetime.timedelta(1, 5), datetime.timedelta(0)]),
    "address": (models.GenericIPAddressField(), ["192.0.2.1", "2001:db8::1"]),
}


@pytest.mark.parametrize("binds", [False, True], ids=["bound here", "bound by the server"])
def test_any_primary_key_will_do(new_project, new_database, bare_template, embedding_server, binds):
    project = new_project("default", new_database(bare_template), server_side_binding=binds)
    keyed = {}
    for name, (field, values) in KEYS.items():
        *_, arguments = field.deconstruct()
        keyed[name] = [("key", type(field)(primary_key=True, **arguments))], values
    parts = [(f"part_{name}", field.clone()) for name, (field, _) in KEYS.items()]
    several = ("pk", models.CompositePrimaryKey(*dict(parts), primary_key=True))
    keyed["several"] = [several, *parts], list(zip(*(v for _, v in KEYS.values()), strict=True))

    for name, (fields, (one, other)) in keyed.items():
        project.migrate(
            CreateModel(name, [*fields, ("body", models.TextField())]),
            FollowTable(name, name, content=["body"], **EMBEDDER),
        )
        rows = project[name].objects
        rows.create(pk=one, body="toner"), rows.create(pk=other, body="toner and paper, toner")
        found = search(rows, "toner paper", name, mode="keyword", min_confidence=0)
        assert [(row.pk, row.search_rank) for row in found] == [(other, 1), (one, 2)], name
        assert ids(found.filter(body="toner")) == [one], name


def test_a_child_model_searches_its_parents_collection(desk):
    link = models.OneToOneField("desk.Ticket", models.CASCADE, parent_link=True, primary_key=True)
    desk.migrate(CreateModel("Bug", [("ticket_ptr", link)], bases=("desk.ticket",)))
    row = {"org": desk["Org"].objects.create(), "size": 1}
    desk["Ticket"].objects.create(body="toner", **row)
    bug = desk["Bug"].objects.create(body="toner and more", **row)
    assert ids(search(desk["Bug"].objects, "toner", "tickets", mode="keyword")[:1]) == [bug.pk]


def test_mistakes_are_named_and_leave_the_transaction_usable(desk, new_project, monkeypatch):
    tickets, org = desk["Ticket"].objects, desk["Org"].objects.create()
    client().collections.create("files", embedder=EMBEDDER["embedder"])
    with transaction.atomic():
        for rows, options, message in [
            (tickets, {"sort": {"key": "size"}}, "order_by"),
            (desk["Ticket"], {}, "Pass a QuerySet"),
            (tickets, {"tenant": org}, "instance of Org"),
            (tickets, {"k": 1001}, "0 to 1000"),
            (tickets, {"mod": "dense"}, '"mod"'),
            (tickets, {"collection": "ticket"}, '"ticket" does not exist.*FollowTable'),
            (tickets, {"collection": "files"}, "follows no table"),
            (desk["Org"].objects, {}, "follows desk_ticket, not desk_org"),
            (tickets.using("sqlite"), {}, "needs PostgreSQL"),
        ]:
            with pytest.raises(ragsql.Error, match=message):
                list(search(rows, "toner", **{"collection": "tickets"} | options))
        tickets.bulk_create(desk["Ticket"](org=org, size=n) for n in range(3))
    for arguments, message in [([org], "search_hit"), ([{}, "name"], '"content" or "title"')]:
        with pytest.raises(ragsql.UsageError, match=message):
            highlighted(*arguments)
    monkeypatch.setattr(querysets, "_MOST_URIS", 2)
    with pytest.raises(ragsql.UsageError, match="over 2 rows"):
        list(search(tickets.filter(org=org), "toner", "tickets"))
