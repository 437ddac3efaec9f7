"""The `sql` tool reads one collection. sqlglot checks that, and PostgreSQL checks it again."""

import pytest
from chat_support import Scripted, call

import ragsql
from ragsql.agent import sql_tool
from ragsql.agent.sql_check import admitted
from ragsql.errors import UsageError

PER_TEAM = "select metadata->>'team' as team, count(*) from documents group by 1 order by 1"


def fill(rag):
    for number, team in enumerate(["ops", "ops", "legal"]):
        rag.add(f"note{number}", f"Note {number}.", metadata={"team": team, "tags": ["a", "b"]})
    rag.add("secret", "The launch code.", "other")


@pytest.fixture
def login(rag, url, postgres):
    fill(rag)
    rag.grant(role := postgres.role())
    return postgres.as_role(url, role)


@pytest.fixture
def run(rag, login):
    def result_of(query):
        model = Scripted(call("sql", query=query), "Done.")
        return rag.agent(model=model, tools=["sql"], sql_url=login).ask("Count.").steps[-1][1]

    return result_of


def test_the_embedded_server_makes_the_login(home):
    model = Scripted(call("sql", query=PER_TEAM), "Ops has 2 and legal has 1.")
    with ragsql.connect() as rag:
        for name in ("default", "other"):
            rag.collections.create(name, weights=False)
        fill(rag)
        answer = rag.agent(model=model, tools=["sql"]).ask("How many documents per team?")

    *_, (_, result) = answer.steps
    assert result.content == "team | count\nlegal | 1\nops | 2"
    assert result.artifact == [{"team": "legal", "count": 1}, {"team": "ops", "count": 2}]
    assert answer.warnings == ()
    assert "tags, team" in model.offers[0]["sql"]["description"]


def test_elsewhere_it_is_refused_without_a_login_that_can_only_read_the_collection(
    rag, url, login, postgres
):
    rag.grant(writer := postgres.role(), access="write")
    rag.grant(wide := postgres.role())
    rag.grant(wide, "other")
    others = [postgres.as_role(url, role) for role in (writer, wide, postgres.role())]

    for sql_url in (None, url, postgres.as_superuser(url), *others):
        with pytest.raises(UsageError, match="ragsql grant ROLE -c default --read"):
            rag.agent(model=Scripted(), tools=["sql"], sql_url=sql_url)


def test_ordinary_queries_run(run):
    expected = {
        "SELECT count(*) n FROM Documents WHERE uri LIKE 'note%' AND metadata ? 'team';": 3,
        "with t as (select * from chunks) select count(*) n from t": 3,
        "select count(*) n from documents d join chunks c on c.document_id = d.id -- note": 3,
        "select count(t) n from documents, jsonb_array_elements_text(metadata->'tags') t": 6,
        """select count(*)::int n from documents where metadata @> '{"team": "ops"}'""": 2,
        "select round(avg(length(content)), 1) n from documents where updated_at < now()": 7,
        r"select length('it''s \') n": 6,
    }
    assert {query: run(query).artifact for query in expected} == {
        query: [{"n": n}] for query, n in expected.items()
    }


@pytest.mark.parametrize(
    "query",
    [
        "delete from documents",
        "select 1; select 2",
        "with gone as (delete from documents returning id) select * from gone",
        "select * into copy from documents",
        "select * from documents for update",
        "select * from ragsql.sessions",
        "select * from ragsql.documents",
        "select * from pg_roles",
        "select * from (with pg_roles as (select 1) select * from pg_roles) a, pg_roles",
        "with pg_roles as (select * from pg_roles) select * from pg_roles",
        "select (select count(*) from pg_roles)",
        "select pg_sleep(10)",
        "select set_config('role', 'none', false)",
        "select * from generate_series(1, 10)",
        "select public.lower('a')",
        "select current_user",
        "select 'pg_roles'::regclass",
        "set role none",
        "selec",
        "(" * 2000,
        "",
    ],
    ids=lambda query: query[:40],
)
def test_only_one_select_over_the_two_tables_with_known_functions_is_admitted(query):
    with pytest.raises(UsageError, match="Write one SELECT"):
        admitted(query, "default", 10)


def test_postgres_holds_the_line_without_sqlglot(run, monkeypatch):
    monkeypatch.setattr(sql_tool, "admitted", lambda query, *_: query)
    monkeypatch.setattr(sql_tool, "TIMEOUT_MS", 300)

    assert "secret" not in run("select uri from ragsql.documents").content
    assert "read-only" in run("delete from ragsql.sessions").content
    assert "multiple commands" in run("commit; select 1").content
    assert "timeout" in run("select pg_sleep(30)").content


def test_rows_are_capped_and_the_model_is_told(run):
    result = run("select a.id from documents a, documents b, documents c, documents d")

    assert len(result.artifact) == sql_tool.ROWS
    assert result.content.endswith("(only the first 50 rows)")
