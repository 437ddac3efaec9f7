"""Each document has its language, and a new collection gets the embedder that suits them."""

import json
import logging
import zipfile

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ragsql
from ragsql.ingest.readers.document import RecordFields
from ragsql.ingest.readers.reading import Reading
from ragsql.ingest.syncing import preview
from ragsql.ingest.upkeep import reindex
from ragsql.ingest.writing.languages import tell
from ragsql.models import embedders
from ragsql.settings import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER

TEXTS = {
    "en": "Refunds are paid within five working days after the parcel has come back to us.",
    "de": "Die Miete für die Wohnung muss bis zum dritten Werktag des Monats bezahlt werden.",
    "fr": "Les chevaux passent tout l'été dans le pré qui se trouve derrière la ferme.",
    "ru": "Поезд отправляется с вокзала каждое утро и прибывает в столицу поздно вечером.",
    "zh": "公司每年为所有员工提供二十天的带薪假期，未使用的假期可以延续到下一年。",
    "ja": "図書館は毎週月曜日が休みで、本は二週間まで借りることができます。",
    "hi": "यह दुकान हर सुबह नौ बजे खुलती है और शाम को बंद हो जाती है।",
}
ENGLISH, GERMAN, RUSSIAN = TEXTS["en"], TEXTS["de"], TEXTS["ru"]
CODE = "for item in items:\n    if not item.is_valid(limit=3):\n        total[key] += cost(item)\n"
SWITCH = "ragsql collections reembed -c default --embedder multilingual"


@pytest.fixture(scope="module")
def both_weights(postgres, template):
    with ragsql.connect(postgres.database(template)) as rag:
        rag.collections.create("first", embedder="multilingual")
        rag.collections.delete("first")
    postgres.templates.append(name := postgres.databases.pop())
    return f"template {name} strategy file_copy"


@pytest.fixture
def url(new_database, both_weights):
    return new_database(both_weights)


def write(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.md").write_text(text)


def many(text, count):
    return {f"note{number}": text for number in range(count)}


def embedder(rag):
    return rag.collections.show()["embedder"]


def languages(rag):
    return rag.find(facets=["language"])["facets"]["language"]


def choice(rag, folder, caplog, **options):
    """Whether a first run would take the multilingual model. This embeds nothing."""
    caplog.clear()
    logging.getLogger("ragsql").propagate = True  # A command turns that off.
    with caplog.at_level(logging.INFO, "ragsql"):
        rag.ingest(folder, dry_run=True, **options)
    return "would get the multilingual embedder" in caplog.text


# Telling


@given(
    st.sampled_from([*TEXTS]),
    st.integers(1, 60),
    st.sampled_from([str, str.upper, "# 2024-03\n\n{}".format, "{}\n\n12 | 7.5 | 300".format]),
    st.integers(0, 200),
)
def test_prose_has_its_language_whatever_stands_around_it(language, times, dress, code_blocks):
    text = f"```python\n{CODE * code_blocks}```\n\n" + "\n\n".join([dress(TEXTS[language])] * times)
    assert tell(text) == language


@given(st.text(max_size=5))
def test_a_very_short_text_has_no_language(text):
    assert tell(text) is None


@given(st.lists(st.tuples(st.integers(), st.floats(), st.dates()), min_size=10, max_size=200))
def test_a_table_of_figures_has_no_language(rows):
    row = "Umsatz der Filiale im Monat: {} | Anteil: {} | Tag: {}"
    assert tell("\n".join(row.format(*cells) for cells in rows)) is None


def test_code_has_no_language():
    assert tell(CODE * 20) is None
    assert tell(f"# {GERMAN}\n{CODE}", "miete.py") is None


def test_the_language_of_most_of_a_long_text_wins():
    assert tell(f"{ENGLISH}\n" * 15 + f"{GERMAN}\n" * 60) == "de"


def test_filters_and_facets_see_the_language_however_a_document_came(rag, sql, folder):
    rag.collections.create("default")
    write(folder, file=GERMAN, short="Danke", own=f"---\nlanguage: Klingon\n---\n{ENGLISH}")
    (folder / "rows.jsonl").write_text(json.dumps({"id": 1, "text": TEXTS["fr"]}))
    rag.ingest(folder, records=RecordFields("id", text=("text",)))
    rag.add("added", RUSSIAN)
    sql("select ragsql.put_document('put', %s)", TEXTS["zh"])
    rag.drain()
    (folder / "file.md").rename(folder / "renamed.md")
    rag.ingest(folder.rename(folder.with_name("moved")))

    assert languages(rag) == {"de": 1, "fr": 1, "ru": 1, "zh": 1, "Klingon": 1}
    assert [row["uri"] for row in rag.documents.list(where="language = 'ru'")] == ["added"]
    assert len(rag.documents.list(where="language is null")) == 1


@pytest.mark.parametrize("by_worker", [False, True])
def test_a_reindex_tells_the_languages_of_stored_documents(rag, sql, by_worker):
    for uri, text in ("a", ENGLISH), ("b", GERMAN), ("c", "Hi"):
        rag.add(uri, text)
    made = sql("select uri, language, facets, typed from ragsql._documents order by uri")
    sql("""update ragsql._documents
           set language = null, facets = facets - 'language', typed = typed - 'language'""")
    if by_worker:
        sql("update ragsql._upkeep set told_to = 0")
        while reindex.step(rag._collection("default")):
            pass
    else:
        rag.collections.reindex()
    assert sql("select uri, language, facets, typed from ragsql._documents order by uri") == made
    assert sql("select told_to from ragsql._upkeep") == [(None,)]


# A new collection


def test_english_code_and_figures_get_the_english_model(cli, rag, folder):
    write(folder, note=ENGLISH)
    (folder / "miete.py").write_text(f"# {GERMAN}\n{CODE}")
    (folder / "umsatz.csv").write_text("Monat;Umsatz\n" + "2024-01;1200\n" * 30)
    assert "multilingual" not in cli("ingest", folder).output
    assert embedder(rag) == DEFAULT_EMBEDDER


def test_other_languages_get_the_multilingual_model_and_are_found_in_english(cli, rag, sql, folder):
    write(folder, **TEXTS)
    [line] = [line for line in cli("ingest", folder).output.splitlines() if "multilingual" in line]
    assert "de, fr" in line
    assert embedder(rag) == MULTILINGUAL_EMBEDDER
    question = "When does the train leave?"
    assert rag.search(question)[0].content == RUSSIAN
    assert sql("select content from ragsql.search(%s, k => 1)", question) == [(RUSSIAN,)]


@pytest.mark.parametrize(("english", "expected"), [(48, True), (49, False)])
def test_it_takes_more_than_two_in_a_hundred(rag, folder, caplog, english, expected):
    write(folder, **many(ENGLISH, english), zzz=GERMAN)
    assert choice(rag, folder, caplog) == expected
    assert rag.collections.list() == []


def test_a_large_folder_is_sampled_wherever_its_foreign_files_sort(rag, folder, caplog):
    write(folder, **many(ENGLISH, 700))
    assert not choice(rag, folder, caplog)
    write(folder, **{f"zzz{number}": GERMAN for number in range(30)})
    assert choice(rag, folder, caplog)


def test_one_file_of_many_documents_is_not_missed(rag, folder, caplog):
    write(folder, **many(ENGLISH, 700))
    with zipfile.ZipFile(folder / "zzz.zip", "w") as archive:
        for name, text in many(GERMAN, 40).items():
            archive.writestr(f"{name}.md", text)
    assert choice(rag, folder, caplog)


@pytest.mark.parametrize("seconds", [60, 0])
def test_each_file_is_read_once_and_stored_whole(rag, folder, monkeypatch, seconds):
    read, found = [], Reading.found
    monkeypatch.setattr(preview, "SECONDS", seconds)
    monkeypatch.setattr(Reading, "found", lambda *a: read.append(a[1]) or found(*a))
    write(folder, **many(ENGLISH, 5), empty="")
    (folder / "broken.pdf").write_bytes(b"%PDF-1.4 and no more")
    report = rag.ingest(folder)
    assert sorted(read) == sorted(file.name for file in folder.iterdir())
    assert (report.added, len(report.failed), len(report.skipped)) == (5, 1, 1)
    assert rag.ingest(folder).unchanged == 5


def test_a_file_that_outlasts_the_time_is_still_stored_whole(rag, folder, monkeypatch):
    monkeypatch.setattr(preview, "SECONDS", 0)
    rows = (json.dumps({"id": number, "text": GERMAN}) for number in range(5))
    (folder / "rows.jsonl").write_text("\n".join(rows))
    assert rag.ingest(folder, records=RecordFields("id", text=("text",))).added == 5
    assert embedder(rag) == MULTILINGUAL_EMBEDDER


def test_a_run_that_is_cut_off_before_it_has_chosen_leaves_the_choice_open(
    rag, folder, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    write(folder, note=GERMAN)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Reading, "found", interrupt)
        rag.ingest(folder)
    next(rag.watch(folder))
    assert embedder(rag) == MULTILINGUAL_EMBEDDER


def test_an_embedder_that_is_named_is_taken(cli, rag, sql, folder):
    write(folder, note=GERMAN)
    assert "multilingual" not in cli("ingest", folder, "--embedder", "all-MiniLM-L6-v2").output
    assert embedder(rag) == DEFAULT_EMBEDDER
    sql("select ragsql.create_collection('named', 'multilingual')")
    assert rag.collections.show("named")["embedder"] == MULTILINGUAL_EMBEDDER


@pytest.mark.parametrize(
    ("text", "named", "expected"),
    [
        (ENGLISH, None, DEFAULT_EMBEDDER),
        (GERMAN, None, MULTILINGUAL_EMBEDDER),
        (ENGLISH, "multilingual", MULTILINGUAL_EMBEDDER),
    ],
)
def test_a_followed_table_chooses_alike(rag, sql, text, named, expected):
    sql('create table notes (id int primary key, "The Body" text)')
    sql("insert into notes values (1, %s), (2, %s), (3, null)", ENGLISH, text)
    with pytest.raises(ragsql.Error, match="no column"):
        rag.follow("notes", content=["The Body"], metadata=["missing"], embedder=named)
    assert rag.collections.list() == []
    rag.follow("notes", content=["The Body"], embedder=named)
    assert embedder(rag) == expected
    assert languages(rag).keys() == {"en", tell(text)}


# Other languages that come later


def test_ingest_doctor_and_a_vain_search_name_the_switch(cli, rag, folder):
    write(folder, note=ENGLISH)
    cli("ingest", folder)
    lines = ("ingest", "--yes"), ("doctor",), ("search", "zebra stripes")
    assert not any(SWITCH in cli(*line).output for line in lines)
    write(folder, later=RUSSIAN)
    assert all(SWITCH in cli(*line).output for line in lines)
    assert SWITCH not in cli("search", "refunds are paid").output
    assert embedder(rag) == DEFAULT_EMBEDDER

    cli(*SWITCH.split()[1:])
    assert embedder(rag) == MULTILINGUAL_EMBEDDER
    assert not any(SWITCH in cli(*line).output for line in lines)


@pytest.mark.parametrize(
    ("answer", "expected"), [(True, MULTILINGUAL_EMBEDDER), (False, DEFAULT_EMBEDDER)]
)
def test_an_ingest_that_can_ask_offers_the_switch_once(rag, folder, answer, expected):
    asked = []
    rag.collections.create("default")
    write(folder, later=RUSSIAN)
    for _ in range(2):
        rag.ingest(folder, ask=lambda question: asked.append(question) or answer)
    assert len(asked) == 1
    assert embedder(rag) == expected


def test_the_advice_tells_nothing_of_hidden_rows(rag, sql, postgres, url):
    role = postgres.role()
    sql("create table notes (id int primary key, body text)")
    sql("insert into notes values (1, %s), (2, %s)", ENGLISH, RUSSIAN)
    sql(f"""alter table notes enable row level security; grant select on notes to {role};
            create policy own on notes using (id = 1)""")
    rag.follow("notes", content=["body"], embedder=DEFAULT_EMBEDDER)
    rag.grant(role)
    assert SWITCH in rag.collections.advice()
    with ragsql.connect(postgres.as_role(url, role)) as reader:
        assert reader.collections.advice() is None
        assert languages(reader) == {"en": 1}


# The multilingual model in SQL


def test_sql_embeds_any_script_as_the_client_does(rag, url):
    rag.collections.create("default", embedder="multilingual")
    model = embedders.load(MULTILINGUAL_EMBEDDER)
    odd = "ＡＢＣ ﬁ ½ ｶﾞｷﾞ", "cafe\u0301 İı ß 🙂👩‍💻", "مَرْحَبًا می‌خواهم", "น้ำ ทำงาน", "a\u00a0b\tc <s>"
    with psycopg.connect(url) as connection:
        for text in (*TEXTS.values(), *odd, "한국어 Tiếng Việt", "typing ", " ", ""):
            [vector] = connection.execute("select ragsql.embed(%s)::real[]", [text]).fetchone()
            assert model.embed_query(text) @ vector > 0.9999, text


# Searching across languages


def test_chance_matches_in_english_do_not_bury_an_answer_in_another_language(rag, folder):
    write(folder, answer=RUSSIAN, rent=GERMAN, refund=ENGLISH)
    write(folder, staff="We train our new staff at the radio station for a week.")
    write(folder, exam="Staff who train for an exam may ask for a day of leave.")
    write(folder, form="Please write your name in capital letters on the form.")
    rag.ingest(folder)
    question = "When does the train leave the station for the capital?"
    assert rag.search(question)[0].content == RUSSIAN
    assert rag.search(question, dense_weight=0.5)[0].content != RUSSIAN
    english = {"where": "language = 'en'"}
    assert rag.search(question, **english) == rag.search(question, dense_weight=0.5, **english)


def test_a_note_that_holds_the_whole_query_is_not_buried_or_corrected_away(rag, folder):
    write(folder, **TEXTS, cats="Die Katzen schlafen den ganzen Tag auf dem warmen Sofa im Flur.")
    write(folder, dogs="Наши собаки каждый вечер гуляют в большом парке у реки.")
    write(folder, reset="Please reset your password on the login page of the portal.")
    write(folder, lost="Ich habe meine Zugangsdaten vergessen und kann mich nicht anmelden.")
    rag.ingest(folder)
    assert "Katzen" in rag.search("Katzen")[0].content
    assert rag.find("Passwort vergessen")["corrected"] is None


@pytest.mark.parametrize(
    ("query", "weight"),
    [("Wann wird die Miete bezahlt?", 0.15), ("带薪假期", 0.15), ("when are refunds paid", 0.5)],
)
def test_keywords_lead_in_a_language_that_the_embedder_does_not_know(rag, folder, query, weight):
    write(folder, **TEXTS)
    rag.ingest(folder, embedder=DEFAULT_EMBEDDER)
    assert rag.search(query) == rag.search(query, dense_weight=weight)
    assert rag.search(query) != rag.search(query, dense_weight=0.65 - weight)
