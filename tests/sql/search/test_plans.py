"""A search uses its indexes and reads a bounded number of rows, for any role. Nothing is timed."""

import psycopg
import pytest
from psycopg.types.json import Jsonb

import ragsql
from ragsql.filters.where import parse

CHUNKS = 60_000
ASK = " ".join(f"w{n}" for n in range(60))
NEAR = "[1,0,0,0,0,0,0,0]"

# Twenty words to a chunk, the first of them far commoner than the last, and ten chunks to a
# document. A third have vectors. Document 0 to 4's point away from all the others.
FILL = f"""
select setseed(0);
select ragsql.create_collection('default', 'openai:small', 8);
drop index ragsql._vectors_2_1_hnsw;
with documents as (
    select n, (ragsql._put(ragsql._collection('default'), n::text, null,
                           jsonb_build_object('n', n, 'far', n < 5, 'at', to_char(
                               date '2000-01-01' + n / 5, 'Mon DD, YYYY "12:00 UTC"')),
                           '', null)).id
    from generate_series(0, {CHUNKS // 10 - 1}) as n
), texts as (
    select id, position, concat_ws(' ', case when (n, position) = (77, 1) then 'zebra' end, (
        select string_agg('w' || floor(2000 * random() ^ 4), ' ')
        from generate_series(1, 20) where position + n > 0)) as content
    from documents, generate_series(1, 10) as position
)
select count(*) from ragsql._add_parents(ragsql._collection('default'), (
    select jsonb_agg(jsonb_build_object(
        'document_id', id, 'position', position, 'prefix', '', 'content', content,
        'chunks', jsonb_build_array(jsonb_build_object('position', position, 'content', content))))
    from texts));
insert into ragsql._vectors_2_1 (chunk_id, parent_id, digest, embedding)
select k.id, k.parent_id, '', l2_normalize(array(
    select case when uri::integer < 5 then -1 else 1 end * random() from generate_series(1, 8)
)::vector)
from ragsql._chunks_2 as k join ragsql._documents_2 as d on d.id = k.document_id
where uri::integer < {CHUNKS // 30};
select ragsql._index_vectors('ragsql._vectors_2_1', 8);
analyze ragsql._documents_2;
"""

pytestmark = pytest.mark.xdist_group("plans")


@pytest.fixture(scope="module")
def large(postgres, bare_template):
    before = len(postgres.databases)
    with psycopg.connect(url := postgres.database(bare_template), autocommit=True) as connection:
        connection.execute(FILL)
    yield url
    postgres.drop_databases(keep=before)


@pytest.fixture(scope="module", params=["owner", "reader"])
def search(request, large, postgres):
    """Gives a search's hits, the rows that it read from each table, and whether it used HNSW."""
    url = large
    if request.param == "reader":
        with ragsql.connect(large) as rag:
            rag.grant(role := postgres.role())
        url = postgres.as_role(large, role)

    def run(query, **arguments):
        named = "".join(f", {name} => %({name})s" for name in arguments)
        with psycopg.connect(url) as connection:
            hits = connection.execute(
                f"select uri, content from ragsql.search(%(query)s, embedding => '{NEAR}'{named})",
                {"query": query, **arguments},
            ).fetchall()
            read = connection.execute(
                """select split_part(relname, '_', 2), seq_tup_read + coalesce(idx_tup_fetch, 0)
                   from pg_stat_xact_user_tables where relname ~ '^_[a-z]+_2'"""
            ).fetchall()
            (used_graph,) = connection.execute(
                "select pg_stat_get_xact_numscans('ragsql._vectors_2_1_hnsw'::regclass) > 0"
            ).fetchone()
        return hits, dict(read), used_graph

    return run


@pytest.mark.parametrize("query", ["w0 w1 w700", ASK], ids=["3 words", "60 common words"])
def test_a_search_reads_few_rows(search, query):
    hits, read, used_graph = search(query)
    assert len(hits) == 10 and used_graph
    assert max(read.values()) < 1000, read


def test_a_rare_word_counts_among_sixty_common_ones(search):
    hits, _, _ = search(f"{ASK} zebra", mode="keyword", k=1000)
    assert any("zebra" in content for _, content in hits)


@pytest.mark.parametrize("filter", [{"metadata": '{"far": true}'}, {"filter": "$.far == true"}])
def test_a_narrow_filter_finds_its_few_far_chunks_through_an_index(search, filter):
    hits, read, _ = search("unknown", **filter)
    assert len(hits) == 10 and {uri for uri, _ in hits} <= set("01234")
    assert max(read.values()) < 1000, read


@pytest.mark.parametrize("where", ["far", "n IN ('0', 1, 2.0, 3, 4)", "at = '2000-01-01'"])
def test_equality_keeps_the_index_however_a_value_is_spelt(search, where):
    hits, read, _ = search("unknown", options=Jsonb({"where": parse(where)}))
    assert len(hits) == 10 and {uri for uri, _ in hits} <= set("01234")
    assert max(read.values()) < 1000, read


def test_a_broad_filter_keeps_the_indexes(search):
    hits, read, used_graph = search("w0 w1 w700", filter="$.n % 2 == 0")
    assert len(hits) == 10 and used_graph and all(int(uri) % 2 == 0 for uri, _ in hits)
    assert max(read.values()) < CHUNKS / 10, read


def test_a_broad_filter_that_shuts_out_all_that_is_near_still_gives_k(search):
    hits, _, _ = search("unknown", filter=f"$.n < 5 || $.n >= {CHUNKS // 30}", mode="dense")
    assert len(hits) == 10


def test_a_phrase_is_found_through_its_index(search):
    hits, read, _ = search('w3 "zebra"')
    assert [uri for uri, _ in hits] == ["77"]
    assert max(read.values()) < 1000, read
