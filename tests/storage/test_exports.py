"""An export carries a collection to another database whole, or changes nothing."""

import json
import os
import random
import tracemalloc
import zipfile
from dataclasses import asdict

import psycopg
import pytest
from embedding_support import assert_statistics_equal_a_recount
from files import archive, write

import ragsql
from ragsql.models import embedders
from ragsql.storage import exports

WORDS = ["otter", "refund", "river", "parking", "Straße", "invoice", "night", "ferry", "E-1042"]
EMBEDDER = "openai:m-16"
MANIFEST = "ragsql-export.json"


@pytest.fixture
def target_url(new_database):
    """Its owner is no superuser, and it has pgvector in a schema of its own."""
    return new_database(pgvector="extensions")


@pytest.fixture
def target(target_url):
    with ragsql.connect(target_url) as client:
        yield client


@pytest.fixture
def file(tmp_path):
    return tmp_path / "docs.ragsql"


@pytest.fixture
def exported(rag, embedding_server, file):
    rag.collections.create("docs", embedder=EMBEDDER)
    rag.add("a", "Otters hold hands.", "docs")
    rag.collections.export("docs", file)
    return file


def text(draw):
    lines = (
        " ".join(draw.choices(WORDS, k=draw.randint(1, 40))) for _ in range(draw.randint(1, 6))
    )
    return f"# {draw.choice(WORDS)}\n\n" + ".\n\n".join(lines) + "\n\\.\n\t'); --"


def edit(draw, folder):
    for _ in range(5):
        stem = folder / draw.choice(["", "sub"]) / draw.choice("abcdef")
        stem.parent.mkdir(exist_ok=True)
        if (choice := draw.random()) < 0.6:
            stem.with_suffix(".md").write_text(text(draw))
        elif choice < 0.8:
            rows = (f"{draw.choice(WORDS)},{draw.randint(1, 99)}\n" for _ in range(5))
            stem.with_suffix(".csv").write_text("item,amount\n" + "".join(rows))
        else:
            stem.with_suffix(".md").unlink(missing_ok=True)


def fill(draw, rag, sql, name, folder):
    """Files that come and go, texts, jobs that wait, and perhaps a change of embedder."""
    rag.collections.create(
        name,
        embedder=EMBEDDER,
        language=draw.choice(["english", "german", "simple"]),
        dense_weight=draw.choice([None, 0.3]),
    )
    write(folder, {"kept.csv": "item,amount\notter,3\nferry,4\n", "gone.md": "Night ferry."})
    for _ in range(3):
        edit(draw, folder)
        rag.ingest(folder, name, exclude=["f.md"], metadata={"team": "ops"}, prune_all=True)
        rag.add(draw.choice("xyz"), text(draw), name, metadata={"year": draw.randint(2020, 2024)})
    rag.documents.delete(str(folder / "gone.md"), name)
    rag.collections.set_synonyms(name, [["boat", "ferry"], draw.sample(WORDS, 2)])
    if draw.random() < 0.5:
        rag.collections.reembed(name, "openai:other-12")
    sql("select ragsql.put_document('waiting', %s, %s)", text(draw), name)


def without(value, keys=("id", "document_id", "parent_id", "chunk_id", "created_at")):
    if isinstance(value, dict):
        return {key: without(item, keys) for key, item in value.items() if key not in keys}
    return [without(item, keys) for item in value] if isinstance(value, list) else value


def seen(client, name):
    """All that a user can ask of a collection, less its ids."""
    draw, documents = random.Random(0), client.documents.list(name)
    queries = [
        "boat",
        "rivver",
        '"otter refund"',
        *(" ".join(draw.sample(WORDS, n)) for n in (1, 3)),
    ]
    found = [
        client.find(query, collection=name, mode=mode, facets=["team"], where=where, k=30)
        for query in queries
        for mode, where in [("hybrid", None), ("keyword", "team = 'ops'"), ("dense", None)]
    ]
    assert any(each["hits"] for each in found)
    tables = "select ragsql.table_rows(uri, collection) from ragsql.documents"
    tables += " where collection = %s and uri like '%%.csv' order by uri"
    return without(
        [
            found,
            client.describe(name),
            client.collections.show(name),
            client.collections.synonyms(name),
            client.paths.list(name),
            [client.documents.show(each["uri"], name) for each in documents],
            client._database.rows(tables, [name]),
        ]
    )


def test_a_copy_answers_and_takes_in_changes_as_its_original_does(
    rag, sql, target, target_url, embedding_server, tmp_path, file
):
    target.collections.create("other", embedder=EMBEDDER)  # It has the first one's ids.
    target.add("a", "Otters hold hands.", "other")
    untouched = seen(target, "other")
    for seed in range(3):
        draw, name, folder = random.Random(seed), f"docs{seed}", tmp_path / str(seed)
        fill(draw, rag, sql, name, folder)
        embedding_server.texts.clear()
        rag.collections.export(name, file)
        assert target.collections.import_(file) == name
        assert embedding_server.texts == []
        assert seen(target, name) == seen(rag, name)

        edit(draw, folder)
        later = [
            [asdict(each.drain(name)), asdict(each.ingest(None, name, prune_all=True))]
            for each in (rag, target)
        ]
        assert later[0] == later[1]
        assert later[0][0]["updated"] == 1
        times = "updated_at", "last_run"
        assert without(seen(target, name), times) == without(seen(rag, name), times)
        with psycopg.connect(target_url) as connection:
            assert_statistics_equal_a_recount(connection, name)
    assert seen(target, "other") == untouched


def test_every_table_of_a_collection_travels(exported, sql):
    left = """select array(select unnest(ragsql._tables(c))
                           except select relation from ragsql._export_parts(c, null))
              from ragsql._collection('docs') as c"""
    assert sql(left) == [([],)]


def test_sql_searches_by_meaning_in_a_copy_that_was_made_with_no_model_at_hand(
    rag, sql, target, target_url, file, monkeypatch
):
    rag.add("refunds", "Refunds take 30 days.")
    rag.add("parking", "Parking is free for bicycles.")
    rag.collections.export("default", file)
    with monkeypatch.context() as patch:
        patch.delattr(embedders, "folder")
        target.collections.import_(file)
        target.collections.import_(file, "second")  # It shares the first one's weights.
    asking = "select uri, score, confidence from ragsql.search('my monney back', %s)"
    with psycopg.connect(target_url) as connection:
        for name in ("default", "second"):
            assert connection.execute(asking, [name]).fetchall() == sql(asking, "default")
            assert target.collections.show(name)["embeds_in_sql"]


def test_without_the_weights_an_export_is_small_and_says_what_it_lacks(
    rag, target, file, monkeypatch, caplog
):
    def offline(*_):
        raise ragsql.UnavailableError("could not download the embedder")

    rag.add("refunds", "Refunds take 30 days.")
    rag.collections.export("default", file, weights=False)
    assert file.stat().st_size < 100_000
    monkeypatch.setattr(embedders, "folder", offline)
    target.collections.import_(file)
    assert "only keyword search" in caplog.text
    assert target.search("refunds", mode="keyword")


def test_a_copy_keeps_its_commit_where_the_embedder_is_held_to_another(rag, sql, file, caplog):
    rag.add("refunds", "Refunds take 30 days.")
    rag.collections.export("default", file)
    expected, setup = rag.search("money back")[0].score, rag._collection("default").setup()
    sql("select ragsql.drop_collection('default')")
    sql("update ragsql._embedders set revision = %s where name = %s", "0" * 40, setup.embedder)
    rag.collections.import_(file)
    assert rag.collections.show()["embedder"] == f"{setup.embedder}@{setup.embedder_revision}"
    assert rag.search("money back")[0].score == expected
    assert "another commit" in caplog.text


def test_an_export_is_of_one_moment_and_holds_up_no_writer(rag, exported, monkeypatch):
    before, copy_out = seen(rag, "docs"), exports.copy_out

    def with_writes(*arguments):
        rag.add("a", f"Refund {random.random()}", "docs")
        rag.add(str(random.random()), "Otter", "docs")
        copy_out(*arguments)

    monkeypatch.setattr(exports, "copy_out", with_writes)
    rag.collections.export("docs", exported)
    rag.collections.delete("docs")
    rag.collections.import_(exported)
    assert seen(rag, "docs") == before


def test_memory_does_not_grow_with_the_collection(rag, sql, exported):
    sql("""insert into ragsql._documents_2 (id, revision, uri, metadata, facets, content)
           select id, id, id, '{}', '{}', repeat(id::text, 10000)
           from (select nextval('ragsql._ids_2') from generate_series(1, 400)) as ids(id)""")
    tracemalloc.start()
    try:
        rag.collections.export("docs", exported)
        rag.collections.import_(exported, "copy")
        assert tracemalloc.get_traced_memory()[1] < 10e6  # Of 44 MB.
    finally:
        tracemalloc.stop()
    assert rag.collections.show("copy")["documents"] == 401


def contents(file):
    with zipfile.ZipFile(file) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def state(sql):
    return sql("""select (select array_agg(relname order by relname) from pg_class),
                         (select array_agg(e order by name)::text from ragsql._embedders as e)""")


def test_a_cut_or_damaged_export_is_refused_and_changes_nothing(rag, sql, exported):
    whole, parts, before = exported.read_bytes(), contents(exported), state(sql)
    draw, refused = random.Random(0), 0
    for place in draw.sample(range(len(whole)), 150):
        exported.write_bytes(whole[:place])
        with pytest.raises(ragsql.Error, match=r"cut short or damaged|is no export"):
            rag.collections.import_(exported, "copy")

        exported.write_bytes(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
        try:
            with exports._opened(exported):
                assert contents(exported).items() <= parts.items()  # It was a date, or the like.
        except ragsql.Error:
            refused += 1
    assert refused > 50
    assert state(sql) == before


def rewritten(file, manifest=lambda _: None, **members):
    """With good checksums. A member of None is left out."""
    parts = contents(file) | members
    manifest(given := json.loads(parts[MANIFEST]))
    parts[MANIFEST] = json.dumps(given).encode()
    with zipfile.ZipFile(other := file.with_name("rewritten"), "w") as opened:
        for name, data in parts.items():
            if data is not None:
                opened.writestr(name, data)
    return other


def test_a_whole_archive_that_does_not_fit_is_refused_and_changes_nothing(rag, sql, exported):
    code, parts, before = "x'); create table ragsql.ran (); --", contents(exported), state(sql)
    for changes, message in [
        ({"chunks": None}, "damaged"),
        ({"chunks": parts["chunks"][:-20]}, "damaged"),
        ({"upkeep": code.encode()}, "damaged"),
        ({"documents": parts["jobs"]}, "damaged"),
        ({"manifest": lambda m: m.pop("next_id")}, "damaged"),
        ({"manifest": lambda m: m.update(collection=[])}, "damaged"),
        ({"manifest": lambda m: m["collection"].update(id=code)}, "damaged"),
        ({"manifest": lambda m: m["collection"].update(language=code)}, "unknown language"),
        ({"manifest": lambda m: m["embedder"].update(revision="../..")}, "not valid"),
        ({"manifest": lambda m: m.update(schema=m["schema"] + 1)}, "Upgrade ragsql"),
        ({"manifest": lambda m: m.update(schema=m["schema"] - 1)}, "export it again"),
    ]:
        with pytest.raises(ragsql.Error, match=message):
            rag.collections.import_(rewritten(exported, **changes), "copy")
        assert state(sql) == before

    named = rewritten(exported, lambda m: m["collection"].update(name=code), **{"../x": b"select"})
    assert rag.search("otters", rag.collections.import_(named))
    assert sql("select to_regclass('ragsql.ran')") == [(None,)]


@pytest.mark.parametrize("data", [b"", b"PGDMP", archive({"a.md": "Otters."})], ids=range(3))
def test_another_file_is_not_imported_or_overwritten(cli, exported, data):
    exported.write_bytes(data)
    assert "is no export" in cli("collections", "import", exported).output
    assert cli("collections", "export", "docs", exported).exit_code == bool(data)
    assert (exported.read_bytes() == data) == bool(data)


def test_a_failed_export_leaves_the_earlier_one_and_nothing_else(rag, exported, monkeypatch):
    def full_disk(*_):
        raise OSError(28, os.strerror(28))

    before = exported.read_bytes()
    assert exported.stat().st_mode & 0o777 == 0o600
    with pytest.raises(ragsql.Error, match="does not exist"):
        rag.collections.export("missing", exported)
    monkeypatch.setattr(exports, "copy_out", full_disk)
    with pytest.raises(ragsql.Error, match="No space"):
        rag.collections.export("docs", exported)
    assert [path.read_bytes() for path in exported.parent.iterdir()] == [before]


def test_keys_chats_grants_and_deleted_words_stay_behind(
    rag, sql, postgres, url, embedding_server, file, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "zq1x")
    rag.collections.create("docs", embedder=EMBEDDER)
    rag.grant(role := postgres.role(), "docs")
    rag.add("a", "Otters hold hands.", "docs")
    rag.add("b", "Otters like zq2x.", "docs")
    sql("select ragsql.delete_document('b', 'docs'), ragsql.put_document('c', 'Ferry.', 'docs')")
    sql("""insert into ragsql.sessions (session, turn, collection, question)
           values (1, 1, 'docs', 'zq3x')""")
    embedding_server.refuse = lambda _: (400, "the key zq1x is no good")
    assert rag.drain("docs").failed
    rag.collections.export("docs", file)
    data = b"".join(contents(file).values())
    assert b"is no good" in data
    assert b"zq" not in data.replace(contents(file)["vectors"], b"")

    embedding_server.refuse = lambda _: None
    rag.collections.import_(file, "copy")
    assert rag.drain("copy").updated == 1
    with ragsql.connect(postgres.as_role(url, role)) as reader:
        assert [each["name"] for each in reader.collections.list()] == ["docs"]
        for refused in (
            lambda: reader.collections.export("docs", file),
            lambda: reader.collections.import_(file, "mine"),
        ):
            with pytest.raises(ragsql.Error, match="may not"):
                refused()


def test_a_path_that_another_role_set_up_is_still_not_read_unasked(
    rag, postgres, url, exported, folder
):
    rag.grant(role := postgres.role(), "docs", "write")
    with ragsql.connect(postgres.as_role(url, role)) as writer:
        writer.ingest(write(folder, {"a.md": "Otters."}), "docs")
    rag.collections.export("docs", exported)
    [problem] = rag.ingest(None, rag.collections.import_(exported, "copy")).failed
    assert role in problem.reason


def test_the_commands_name_the_fix(cli, sql, exported):
    assert "rename NEW docs --replace" in cli("collections", "import", exported).output
    copy = json.loads(cli("collections", "import", exported, "-c", "copy", "--json").stdout)
    assert (copy["name"], copy["documents"]) == ("copy", 1)
    assert "can't read" in cli("collections", "import", exported.with_name("missing")).output

    sql("create table public.notes (id integer primary key, body text)")
    sql("select ragsql.follow_table('public.notes', 'notes', content => '{body}')")
    assert "Run ragsql follow" in cli("collections", "export", exported, "-c", "notes").output
