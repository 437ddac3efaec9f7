"""A collection with a tenant column: every reader names a tenant, and sees only its rows."""

import json
import re
import uuid

import psycopg
import pytest
from chat_support import Scripted
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.types.json import Jsonb

READER = "grant select on tickets to {role}; select ragsql.grant_access('{role}', 'tickets')"
FOLLOW = """select ragsql.follow_table('tickets', 'tickets', content => '{body}',
    title => 'subject', metadata => '{status}', options => '{"tenant": "tenant"}')"""
TABLE = """create table tickets (
    id integer primary key, tenant text, subject text, body text, status text)"""
ROWS = """insert into tickets (id, tenant, subject, body, status) values
    (1, 'acme', 'Printer', 'The printer jams.', 'open'),
    (2, 'globex', 'Zeppelin', 'The zeppelin printer leaks.', 'secret'),
    (3, null, 'Orphan', 'The orphan printer hums.', 'lost')"""
ALL_CHUNKS = "select array_agg(id)::text from ragsql._chunks"

# Each public function that reads documents, with %(options)s where a tenant is named.
READERS = {
    **{
        name: f"ragsql.{name}('printer', 'tickets', options => %(options)s)"
        for name in ("search", "context")
    },
    **{
        name: f"""ragsql.rerank('printer', array(
            select c from ragsql.{name}('printer', 'tickets', options => %(options)s {more}) as c
        ), 'tickets', options => '{{"tenant": "acme"}}')"""
        for name, more in [
            ("keyword_search", ""),
            ("hybrid_search", ""),
            ("dense_search", ", embedding => '[1,1,1,1,1,1,1,1]'"),
        ]
    },
    "rerank": """ragsql.rerank('printer', array(
        select c from unnest('{acme,globex}'::text[]) as tenant, ragsql.keyword_search(
            'printer', 'tickets', options => jsonb_build_object('tenant', tenant)) as c
    ), 'tickets', options => %(options)s)""",
    "find": """ragsql.find('{"collection": "tickets", "facets": ["status"]}' || %(options)s)""",
    "describe": "ragsql.describe('tickets', %(options)s)",
    "table_rows": "ragsql.table_rows('2', 'tickets', options => %(options)s)",
}
OTHERS = {
    *("create_collection", "drop_collection", "follow_table", "unfollow_table", "embed"),
    *("put_document", "delete_document", "grant_access", "revoke_access", "set_synonyms"),
    "log_search",
}


@pytest.fixture
def desk(tickets, rag, sql):
    sql(ROWS)
    sql(FOLLOW)
    rag.drain()


@pytest.fixture(params=["owner", "reader"])
def role(request, desk, connection, login):
    return connection if request.param == "owner" else login(READER)


def find(connection, **request):
    request = {"collection": "tickets", "k": 100} | request
    return connection.execute("select ragsql.find(%s)", [Jsonb(request)]).fetchone()[0]


def uris(connection, tenant, query="printer", **request):
    hits = find(connection, tenant=tenant, query=query, **request)["hits"]
    return sorted(hit["uri"] for hit in hits)


def test_no_public_function_is_forgotten_here(sql):
    names = sql(
        r"""select proname from pg_proc
            where pronamespace = 'ragsql'::regnamespace and proname !~ '^_'"""
    )
    assert {name for (name,) in names} == READERS.keys() | OTHERS


def test_each_reader_needs_a_tenant_and_gives_only_its_rows(role):
    for name, call in READERS.items():
        query = f"select to_jsonb(r)::text from {call} as r"
        for options in ({}, {"tenant": None}):
            with pytest.raises(psycopg.Error, match="has tenants, and none is named") as refused:
                role.execute(query, {"options": Jsonb(options)})
            assert "--tenant" in refused.value.diag.message_hint
        acme = {"options": Jsonb({"tenant": "acme"})}
        if name == "table_rows":
            with pytest.raises(psycopg.Error, match='has no document "2"'):
                role.execute(query, acme)
            continue
        given = str(role.execute(query, acme).fetchall())
        assert re.search("jams|open", given), name
        assert not re.search("(?i)zeppelin|secret|orphan|lost", given), name


def test_the_views_show_no_rows_until_a_tenant_is_set(role):
    for view in ("documents", "parents", "chunks"):
        listing = f"select uri from ragsql.{view}"
        with role.transaction():
            assert uris(role, "acme") == ["1"]
            assert role.execute(listing).fetchall() == []
            role.execute("set local ragsql.tenant = 'globex'")
            assert role.execute(listing).fetchall() == [("2",)]


def test_a_tenant_that_is_set_serves_each_request_and_is_not_overruled(role):
    with role.transaction(force_rollback=True):
        role.execute("set local ragsql.tenant = 'globex'")
        assert uris(role, None) == uris(role, "globex") == ["2"]
        with pytest.raises(psycopg.Error, match="another tenant"):
            uris(role, "acme")


def test_a_row_is_its_new_tenants_at_once_however_it_was_moved(role, sql, postgres, url):
    sql("update tickets set tenant = 'globex' where id = 1")
    assert (uris(role, "acme"), uris(role, "globex")) == ([], ["1", "2"])
    postgres.run("set session_replication_role = replica; update tickets set tenant = 'acme'", url)
    assert (uris(role, "acme"), uris(role, "globex")) == (["1", "2", "3"], [])


def test_no_size_of_tenant_shows_anothers_row_or_the_text_of_a_key_that_it_took_over(
    role, sql, rag, postgres, url
):
    """A search lists a few rows' chunks, tests those of more as it goes, and of many lists none."""
    sql("insert into tickets values (4, 'globex', 'Blimp', 'A zeppelin printer.', 'open')")
    rag.drain()
    postgres.run(
        """set session_replication_role = replica; delete from tickets where id = 4;
           insert into tickets (id, tenant, subject, body) values (4, 'acme', 'New', 'Other.')""",
        url,
    )
    ways = [{}, {"mode": "keyword"}, {"exact": True}, {"metadata": {"status": "open"}}]
    ways += [{"mode": "dense"}, {"prefix": True, "without": ["walrus"]}]
    for first, last in [(1, 0), (100, 400), (401, 2500)]:
        sql(
            """insert into tickets (id, tenant)
               select id, 'acme' from generate_series(%s::integer, %s) as id""",
            *(first, last),
        )
        for way in ways:
            assert uris(role, "acme", "zeppelin printer", embedding=[1] * 8, **way) == ["1"]
        reply = find(role, tenant="acme", query="printer", mode="keyword", facets=["status"])
        assert (reply["matches"], reply["facets"]) == (1, {"status": {"open": 1}})
        assert find(role, tenant="acme", query="zepelin")["corrected"] is None
        assert uris(role, "acme", "zep", mode="keyword", prefix=True) == []


ID = uuid.UUID(int=0xABC)


@pytest.mark.parametrize(
    ("kind", "spellings", "other", "unreadable"),
    [
        ("smallint", [7, "007", " 7 ", "+7"], "70", "70000"),
        ("uuid", [str(ID), str(ID).upper(), ID.hex, f"{{{ID}}}"], str(uuid.UUID(int=1)), "7"),
        ("varchar(3)", ["a'%"], "A'%", None),
        ("char(5)", ["ab", "ab "], "abc", None),
        ("numeric(5, 2)", ["1.5", 1.50, "15e-1"], "1.51", "one"),
        ("date", ["2025-03-01", "March 1, 2025"], "2025-01-03", "2025-02-30"),
        ("plan", ["free"], "paid", "gold"),
        ("org", [7, "07"], "8", "x"),
        ("words.citext", ["Acme", "ACME"], "Acne", None),
        ("text collate blind", ["Acme", "ACME"], "Acne", None),
        ("text collate blind", ["Éa", "éA", "e\u0301a"], "Ea", None),
        ("text collate bare", ["Éa", "ea", "ÈA"], "Eb", None),
        ("numeric", ["10.0", "10", "10.000"], "1", "one"),
        ("text", ["1.0"], "1", None),
    ],
)
def test_a_tenant_is_compared_as_its_column_compares(
    kind, spellings, other, unreadable, tickets, sql, connection, postgres, url, rag
):
    postgres.run(
        """create schema words; grant usage on schema words to public;
           create extension citext schema words""",
        url,
    )
    sql(f"""create type plan as enum ('free', 'paid');
            create domain id as bigint check (value > 0); create domain org as id;
            create collation blind (provider = icu, locale = 'und-u-ks-level2',
                                    deterministic = false);
            create collation bare (provider = icu, locale = 'und-u-ks-level1',
                                   deterministic = false);
            alter table tickets drop tenant, add tenant {kind}""")
    sql(FOLLOW)
    for id, tenant in enumerate([str(spellings[0]), other, None]):
        sql("insert into tickets (id, tenant, body) values (%s, %s, 'printer')", id, tenant)
    assert [uris(connection, spelt) for spelt in spellings] == [["0"]] * len(spellings)
    for asker in (str(spellings[0]), other):
        rag.agent(asker, collection="tickets", tenant=asker, model=Scripted("Hi.")).ask("Hello?")
    for spelt in spellings:
        sessions = rag.scoped(tenant=str(spelt)).sessions.list()
        assert [each["session"] for each in sessions] == [str(spellings[0])]
    if unreadable:
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="tenant can't be"):
            uris(connection, unreadable)
    else:  # A cast to the column's own length would cut this down to the first.
        assert uris(connection, f"{spellings[0]}    x") == []


@pytest.mark.parametrize("tenant", ["", ["acme"], {"tickets": "acme"}, True])
def test_what_is_no_tenant_is_refused(desk, connection, tenant):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="tenant can't be"):
        uris(connection, tenant)


def test_a_collection_without_tenants_is_searched_only_beside_one_with(desk, rag, connection):
    for name in ("articles", "notes"):
        rag.collections.create(name, embedder="openai:m-8")
        rag.add(f"{name}.md", "How to mend a printer.", name)
    assert uris(connection, "acme", collection=["articles", "tickets"]) == ["1", "articles.md"]
    like = {"collection": "tickets", "uri": 1}
    assert uris(connection, "acme", None, collection="articles", like=like) == ["articles.md"]
    with pytest.raises(psycopg.Error, match="like names no document"):
        uris(connection, "globex", None, collection="articles", like=like)
    for names in ("articles", ["articles", "notes"]):
        with pytest.raises(psycopg.Error, match='"articles" has no tenants'):
            uris(connection, "acme", collection=names)
    with pytest.raises(psycopg.Error, match='"tickets" has tenants'):
        uris(connection, None, collection=["articles", "tickets"])


def test_a_policy_narrows_a_tenant_further(desk, sql, login):
    sql("""insert into tickets (id, tenant, body, status)
           values (4, 'acme', 'A quokka printer.', 'secret');
           alter table tickets enable row level security;
           create policy shown on tickets using (status = current_setting('app.status'))""")
    reader = login(READER)
    for status, acme, globex in [("open", ["1"], []), ("secret", ["4"], ["2"])]:
        reader.execute(f"set app.status = {status}")
        assert (uris(reader, "acme"), uris(reader, "globex")) == (acme, globex)
        corrected = find(reader, tenant="acme", query="quokak")["corrected"]
        assert corrected == ("quokka" if acme == ["4"] else None)


def test_the_column_may_be_renamed_retyped_given_up_and_taken_on(role, sql, rag):
    sql("alter table tickets rename tenant to org")
    assert uris(role, "acme") == ["1"]
    sql("alter table tickets alter org type integer using length(org)")
    for _ in ("before a worker", "after"):
        assert (uris(role, 4), uris(role, "06")) == (["1"], ["2"])
        rag.drain()
    layout = {"content": ["body"], "title": "subject", "metadata": ["status"]}
    rag.follow("tickets", "tickets", **layout)
    assert uris(role, None) == ["1", "2", "3"]
    rag.follow("tickets", "tickets", **layout, tenant="org")
    assert uris(role, 4) == ["1"]
    sql("alter table tickets drop org")
    with pytest.raises(psycopg.Error, match='lost its column "org"'):
        uris(role, 4)


def test_upkeep_needs_no_tenant(desk, rag, sql, cli, connection, new_database, tmp_path):
    sql("update tickets set body = 'The printer smokes.' where id = 1")
    assert not rag.drain().failed
    rag.collections.reindex("tickets")
    rag.collections.reembed("tickets", "openai:other-4")
    assert rag.collections.show("tickets")["documents"] == 3
    assert rag.scoped(tenant="acme").collections.show("tickets")["documents"] == 1
    assert cli("doctor", "--deep").exit_code == 0
    assert uris(connection, "acme", "smokes") == ["1"]
    assert cli("db", "backup", tmp_path / "all.dump").exit_code == 0
    rag.collections.delete("tickets")
    assert not sql("select from pg_proc where proname ~ '^_fitting_[0-9]'")
    copy = new_database()
    assert cli("db", "restore", tmp_path / "all.dump", "--database", copy).exit_code == 0
    with psycopg.connect(copy, autocommit=True) as restored:
        restored.execute(TABLE)
        restored.execute(ROWS)
        restored.execute(FOLLOW)
        assert uris(restored, "globex") == ["2"]
        with pytest.raises(psycopg.Error, match="none is named"):
            uris(restored, None)


def test_a_reader_finds_the_nearest_of_its_rows_under_each_embedder(desk, rag, sql, login):
    sql("""insert into tickets (id, tenant, body)
           select n, case n % 2 when 0 then 'acme' else 'globex' end, md5(n::text)
           from generate_series(4, 60) as n""")
    rag.drain()
    reader = login(READER)
    for embedder, size in (("openai:other-4", 4), ("openai:m-8", 8)):
        rag.collections.reembed("tickets", embedder)
        sql("set ragsql.tenant = 'acme'")
        vector = [1] + [0] * (size - 1)
        cosine = "select uri, 1 - (embedding <=> %s::halfvec) from ragsql.chunks"
        cosines = dict(sql(cosine, str(vector)))
        found = uris(reader, "acme", mode="dense", embedding=vector, k=5)
        assert sorted(cosines[uri] for uri in found) == sorted(cosines.values())[-5:]
    reader.execute("select set_config('ragsql.listed', %s, false)", sql(ALL_CHUNKS)[0])
    [(view,)] = sql("select vectors || '_nearest' from ragsql._collections")
    assert reader.execute(f"table {view}").fetchall() == []


def test_uris_may_be_numbers_or_a_list_for_each_collection(desk, rag, connection):
    rag.collections.create("articles", embedder="openai:m-8")
    for uri in "12":
        rag.add(uri, "How to mend a printer.", "articles", title=f"Part {uri}")

    def found(chosen):
        hits = find(connection, tenant="acme", collection=["articles", "tickets"], uris=chosen)
        return sorted(f"{hit['collection']} {hit['uri']}" for hit in hits["hits"])

    assert found([1]) == found(["1"]) == ["articles 1", "tickets 1"]
    assert found({"tickets": [1, 2], "articles": ["2"]}) == ["articles 2", "tickets 1"]
    assert found({"tickets": [1]}) == ["tickets 1"]
    assert found({"tickets": [], "articles": None}) == ["articles 1", "articles 2"]
    for wrong in ({"tickets": 1}, {"tickets": [[1]]}, [None], [True], "1"):
        with pytest.raises(psycopg.Error, match="uris can't be"):
            found(wrong)


WORDS = ["printer", "invoice", "walrus", "zeppelin", "quokka", "mongoose", "x-200", "Drucker"]
ROW = st.tuples(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map(" ".join),
    st.sampled_from(["open", "shut", "7"]),
)
SLIPS = ["printre", "wlarus", "zepelin", "quokak", "mongose", "inv", "zep", "x200"]


@settings(max_examples=8)
@given(
    own=st.lists(ROW, min_size=1, max_size=4),
    others=st.lists(st.lists(ROW, max_size=6), min_size=2, max_size=2),
    queries=st.lists(st.sampled_from(WORDS + SLIPS), min_size=4, max_size=4),
    is_drained=st.booleans(),
)
def test_other_tenants_words_make_no_difference(role, rag, sql, own, others, queries, is_drained):
    """Only the weight of a word that the tenant holds may differ, and so the scores."""
    held = {word for text, _ in own for word in text.split()}

    def replies():
        yield role.execute(
            """select ragsql.describe('tickets', '{"tenant": "acme"}')"""
        ).fetchone()[0] | {"dated": None}
        ways = [{"mode": "keyword", "typos": True}, {"mode": "keyword", "prefix": True}, {}]
        for query in [None, *queries]:
            for way in ways:
                reply = find(role, tenant="acme", query=query, facets=["status"], **way)
                hits = {hit["uri"]: (hit["content"], hit["highlights"]) for hit in reply["hits"]}
                is_unheld = query in set(WORDS) - held and not reply["corrected"]
                scores = [(hit["score"], hit["confidence"]) for hit in reply["hits"] if is_unheld]
                yield query, way, reply | {"hits": hits}, scores

    seen = []
    for rows in others:
        sql("delete from tickets")
        tenants = ["acme"] * len(own) + ["globex", None] * 3
        for id, (tenant, (text, status)) in enumerate(zip(tenants, own + rows, strict=False)):
            sql("insert into tickets values (%s, %s, null, %s, %s)", id, tenant, text, status)
        if is_drained:
            rag.drain()
        seen.append(json.loads(json.dumps(list(replies()))))
    assert seen[0] == seen[1]
    assert seen[0][0]["documents"] == len(own)
