"""A chat shows no more than a search would, and deleted means gone."""

import json
import random
import re

import psycopg
import pytest
from chat_support import Scripted, call, search

import ragsql
from ragsql.agent.conversation import NOT_KEPT

WORD = re.compile(r"zq\d+x")  # Each is planted in one version of one document.
OWN_ROWS = "tenant = current_setting('app.tenant', true)"
RELATIONS = """select oid::regclass::text from pg_class
               where relnamespace = 'ragsql'::regnamespace and relkind in ('r', 'v')
                   and relname ~ 'session|turn|quote'"""


def parrot(prompt):
    """Repeats all that it has been shown, as the worst of models would."""
    return " ".join(["Seen:", *sorted(words(prompt))])


def words(anything):
    return set(WORD.findall(str(anything)))


def ask(client, *calls, session="help", question="Otters?", **options):
    """The planted words that the model is sent, and all that it is sent."""
    model = Scripted(*(calls or [search("otters")]), parrot, context=100_000)
    client.agent(session, model=model, k=10, **options).ask(question)
    return words(model.prompts), str(model.prompts)


def shown(client):
    listed = client.sessions.list()
    return str([listed, *(client.sessions.get(each["session"]).to_dict() for each in listed)])


def readable(connection):
    """All that the role can select of chats."""
    rows = []
    for (relation,) in connection.execute(RELATIONS).fetchall():
        if connection.execute("select has_table_privilege(%s, 'select')", [relation]).fetchone()[0]:
            rows += connection.execute(f"table {relation}").fetchall()
    return str(rows)


@pytest.fixture
def login(postgres, url, embedding_server):
    opened = []

    def connect(role=None):
        address = postgres.as_role(url, role or postgres.role())
        opened.append(psycopg.connect(address, autocommit=True))
        return opened[-1]

    yield connect
    for connection in opened:
        connection.close()


@pytest.fixture
def notes(rag, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")
    rag.add("a.md", "Otters like zq1x.", title="zq2x", metadata={"team": "north"})
    rag.add("b.md", "Otters like zq3x.", metadata={"team": "south"})


@pytest.fixture
def tickets(rag, sql, login):
    """Follows a table under a policy, and gives a role that reads it."""

    def follow(policy=OWN_ROWS):
        app = login()
        sql(f"""select ragsql.create_collection('default', 'openai:m-8', 8);
                create table tickets (id integer primary key, tenant text, subject text, body text);
                select ragsql.follow_table('tickets', 'default', '{{body}}', 'subject');
                insert into tickets values (1, 'north', 'Otters', 'Otters like zq1x.'),
                                           (2, 'south', 'Otters', 'Otters like zq2x.');
                alter table tickets enable row level security;
                create policy own on tickets using ({policy});
                grant select on tickets to public;
                select ragsql.grant_access('{app.info.user}')""")
        app.execute("set app.tenant = 'north'")
        return app

    return follow


@pytest.mark.parametrize(("seed", "is_owner"), [(1, False), (2, True), (3, False), (4, True)])
def test_no_chat_has_a_word_that_its_reader_could_not_find(
    seed, is_owner, rag, sql, postgres, url, login
):
    chance, fresh = random.Random(seed), (f"zq{n}x" for n in range(10**6))
    app, worker = login(postgres.owner if is_owner else None), login()
    client, role = ragsql.connect(app), app.info.user
    root = login()
    sql(f"""select ragsql.create_collection('tickets', 'openai:m-8', 8);
            create table tickets (id integer primary key, tenant text, subject text, body text);
            select ragsql.follow_table('tickets', 'tickets', '{{body}}', 'subject');
            alter table tickets enable row level security, force row level security;
            create policy own on tickets using ({OWN_ROWS});
            create policy every on tickets to {root.info.user}, {worker.info.user} using (true);
            grant all on tickets to public""")
    notes = {}  # By uri: its team, and every word that it has had.

    def grant(name):
        rag.grant(worker.info.user, name, "write")
        if not is_owner:
            rag.grant(role, name)

    def put_note(uri):
        team, (title, word) = chance.choice("ab"), (next(fresh), next(fresh))
        rag.add(uri, f"Otters like {word}.", "notes", title=title, metadata={"team": team})
        notes[uri] = team, {title, word, *notes.get(uri, ("", ()))[1]}

    def make_notes():
        rag.collections.create("notes", embedder="openai:m-8")
        grant("notes")
        notes.clear()
        for uri in ("kept", "0", "1"):
            put_note(uri)

    def put_row(key):
        root.execute(
            """insert into tickets values (%s, %s, %s, %s) on conflict (id) do update
               set subject = excluded.subject, body = excluded.body""",
            [key, chance.choice(["north", "south"]), next(fresh), f"Otters like {next(fresh)}."],
        )

    def may_see(team=None):
        rows = app.execute("table tickets").fetchall()
        held = (had for its, had in notes.values() if team in (None, its))
        return words(rows).union(*held)

    grant("tickets")
    make_notes()
    for key in range(4):
        put_row(key)
    ever_sent, statuses = set(), set()
    for _ in range(70):
        key, tenant = chance.randrange(4), chance.choice(["north", "south"])
        app.execute(f"set app.tenant = '{tenant}'")
        app.execute(f"set ragsql.app_user = '{chance.choice(['', '', 'ann'])}'")
        asker = tenant + app.execute("show ragsql.app_user").fetchone()[0]
        match chance.choice(["ask"] * 9 + ["row", "row", "note", "delete", "drop", "work", "work"]):
            case "ask":
                collection = chance.choice(["tickets", "notes"])
                team = chance.choice([None, "a", "b"]) if collection == "notes" else None
                step = chance.choice([search("otters"), call("list_documents"), parrot])
                sent, prompts = ask(
                    client,
                    step,
                    session="held" if team else "help",
                    question=f"Otters, for {asker} in team-{team}?",
                    collection=collection,
                    metadata=team and {"team": team},
                )
                assert sent <= may_see(team)
                assert set(re.findall(r"for (\w+) in team-(\w+)", prompts)) == {(asker, str(team))}
                ever_sent |= sent
            case "row":
                put_row(key)
            case "note":
                put_note(str(key))
            case "delete" if chance.random() < 0.5:
                root.execute("delete from tickets where id = %s", [key])
            case "delete":
                sql("select ragsql.delete_document(%s, 'notes')", str(key))
                notes.pop(str(key), None)
            case "drop":
                rag.collections.delete("notes")
                make_notes()
            case "work":
                ragsql.connect(worker).drain()
                stored = words(sql("table ragsql._turns")) | words(sql("table ragsql._quotes"))
                live = words(root.execute("table tickets").fetchall())
                assert stored <= live.union(*(had for _, had in notes.values()))
        if chance.random() < 0.1:
            root.execute("update tickets set tenant = %s where id = %s", [tenant, key])
        rows = app.execute("table ragsql.sessions").fetchall()
        seen = shown(client) + (str(rows) if is_owner else readable(app))
        assert words(seen) <= may_see()
        assert set(re.findall(r"for (\w+) in", seen)) <= {asker}
        statuses |= {(row[9], bool(words(row))) for row in rows}
    assert len(ever_sent) > 10
    assert {("done", True), ("withheld", False)} <= statuses


def test_an_answer_that_only_repeats_an_earlier_one_goes_with_it(notes, rag, sql, monkeypatch):
    monkeypatch.setattr("ragsql.agent.memory.TURNS", 1)
    ask(rag, metadata={"team": "north"})
    for _ in range(2):
        assert "zq1x" in ask(rag, parrot)[0]
    sql("delete from ragsql.sessions where turn = 1")
    assert "zq1x" in shown(rag)

    rag.documents.delete("a.md")
    assert not words(sql("table ragsql._turns"))
    assert "withheld" in rag.sessions.get("help").to_markdown()
    rag.sessions.delete("help")
    assert sql("table ragsql._quotes") == []


def test_a_hidden_row_or_a_revoked_right_withholds_an_answer_until_it_is_back(tickets, sql, rag):
    client = ragsql.connect(tickets())
    assert ask(client)[0] == {"zq1x"}
    for take, give in (
        ("update tickets set tenant = 'east' where id = 1", "update tickets set tenant = 'north'"),
        ("revoke select on tickets from public", "grant select on tickets to public"),
    ):
        sql(take)
        rag.drain()
        assert [(t.status, t.answer) for t in client.sessions.get("help").turns] == [
            ("withheld", None)
        ]
        sql(give)
        rag.drain()
        assert words(shown(client)) == {"zq1x"}


def test_an_edit_of_a_row_takes_back_only_what_it_removes(tickets, sql, rag):
    client = ragsql.connect(tickets())
    body = "# Otters *here*\r\n\r\nOtters like zq1x.\r\n\r\n| a | b |\n|---|---|\n| 1 | zq3x |"
    sql("update tickets set body = %s where id = 1", body)
    rag.drain()
    assert ask(client)[0] == {"zq1x", "zq3x"}
    sql("update tickets set body = 'Before.\n\n' || body || '\n\nAfter.' where id = 1")
    rag.drain()
    assert words(shown(client)) == {"zq1x", "zq3x"}

    sql("update tickets set body = replace(body, 'zq1x', '[redacted]') where id = 1")
    assert not words(shown(client))
    rag.drain()
    assert not words(sql("table ragsql._turns") + sql("table ragsql._quotes"))


def test_an_edited_or_moved_file_keeps_its_answers(rag, folder, embedding_server):
    (folder / "a.md").write_text("Otters like zq1x.")
    rag.ingest(folder, embedder="openai:m-8")
    ask(rag)
    (folder / "a.md").write_text("Otters like zq2x.")
    rag.ingest(folder, uri_prefix="wiki/")
    rag.drain()
    assert rag.sessions.get("help").turns[0].answer == "Seen: zq1x"


def test_a_document_that_is_deleted_during_a_turn_is_not_stored_with_it(notes, rag, sql):
    def delete(prompt):
        rag.documents.delete("a.md")
        rag.add("a.md", "Otters again.")
        return parrot(prompt)

    assert "zq1x" in ask(rag, delete)[0]
    assert "zq1x" not in words(sql("table ragsql._turns"))


def test_a_turn_that_commits_after_a_worker_has_run_is_erased_by_the_next(notes, rag, sql, url):
    ask(rag)
    with psycopg.connect(url) as request:
        assert "zq1x" in ask(ragsql.connect(request), parrot)[0]
        rag.documents.delete("a.md")
    assert "zq1x" not in shown(rag)
    rag.drain()
    assert "zq1x" not in words(sql("table ragsql._turns"))


@pytest.mark.parametrize("way", ["sql", "own tool", "history", "list"])
def test_text_that_came_without_a_passage_is_erased_too(way, notes, rag, sql, login):
    def look() -> list:
        """Search."""
        return rag.search("zq1x", mode="keyword")

    step, options = {
        "sql": (
            call("sql", query="select content from documents"),
            {"tools": ["sql"]},
        ),
        "own tool": (call("look"), {"tools": [look]}),
        "history": (
            parrot,
            {"history": [{"role": r, "content": "zq1x"} for r in ("user", "assistant")]},
        ),
        "list": (call("list_documents"), {}),
    }[way]
    ask(rag, step, question="Hello?", retrieval="never", **options)
    rag.add("c.md", "Herons.")
    rag.drain()
    [turn] = rag.sessions.get("help").turns
    assert words(turn.answer) & {"zq1x", "zq2x"}

    sql("select ragsql.delete_document('a.md')")
    assert not words(shown(rag))
    rag.drain()
    assert not words(sql("table ragsql._turns"))


@pytest.mark.parametrize("by", ["itself", "another table"])
def test_tenants_that_name_no_user_share_nothing_and_each_resumes(by, tickets, sql, rag):
    sql(f"""create table tenants as select unnest('{{north,south}}'::text[]) as tenant;
            alter table tenants enable row level security;
            create policy own on tenants using ({OWN_ROWS});
            grant select on tenants to public""")
    app = tickets(OWN_ROWS if by == "itself" else "tenant in (table tenants)")
    rag.collections.create("manual", embedder="openai:m-8")
    rag.add("a", "Herons.", "manual")
    rag.grant(app.info.user, "manual")
    client = ragsql.connect(app)
    ask(client, parrot, question="Merger?")
    ask(client, parrot, session="merger", question="Merger?", collection="manual")

    for other in ("south", ""):
        app.execute(f"set app.tenant = '{other}'")
        assert "merger" not in (shown(client) + readable(app) + ask(client)[1]).lower()
        assert [turn.turn for turn in client.sessions.get("help").turns] == [1]
        client.sessions.delete("help")
    app.execute("set app.tenant = 'north'")
    assert "Merger?" in ask(client)[1]


@pytest.mark.parametrize(
    "policy",
    [
        "tenant = tenant_now()",
        "tenant in (table tenant_view)",
        "tenant = current_setting('app.' || 'tenant')",
    ],
)
def test_a_policy_that_may_read_anything_keeps_no_chat_without_a_user(policy, tickets, sql):
    sql("""create function tenant_now() returns text stable language plpgsql as $$
           begin return current_setting('app.' || 'tenant'); end $$;
           create view tenant_view as select current_setting('app.tenant');
           grant select on tenant_view to public""")
    app = tickets(policy)
    client = ragsql.connect(app)
    *events, answer = client.agent("help", model=Scripted(parrot)).stream("Otters?")
    assert NOT_KEPT in events and answer.text == "Seen: zq1x"
    assert client.sessions.list() == []
    assert sql("select status from ragsql._turns") == [("done",)]

    app.execute("set ragsql.app_user = 'ann'")
    ask(client, question="Merger?")
    assert "Merger?" in ask(client)[1]


@pytest.mark.parametrize(
    "policy", [OWN_ROWS, "tenant = tenant_now()", "tenant in (table tenant_view)"]
)
def test_users_of_one_name_in_two_tenants_share_nothing(policy, tickets, sql, rag):
    sql("""create function tenant_now() returns text return current_setting('app.tenant');
           create view tenant_view as select current_setting('app.tenant');
           grant select on tenant_view to public""")
    client = ragsql.connect(app := tickets(policy))
    app.execute("set ragsql.app_user = '17'")
    ask(client, question="Merger?")
    app.execute("set app.tenant = 'south'")
    assert "Merger?" not in ask(client)[1] + shown(client) + str(client.sessions.list(user="17"))
    app.execute("set app.tenant = 'north'")
    assert "Merger?" in ask(client)[1]
    assert sorted(each["turns"] for each in rag.sessions.list(all_users=True)) == [1, 2]

    client.sessions.delete("help", user="17")
    ask(client)
    assert len(sql("table ragsql._turns")) == 2
    with app.transaction():
        client.sessions.delete(user="17")
        assert app.execute("show ragsql.every_tenant").fetchone() == ("",)
    assert sql("table ragsql._turns") == []


def test_a_renewed_web_token_keeps_its_sessions(tickets):
    app = tickets("tenant = current_setting('app.claims')::json ->> 'tenant'")
    client = ragsql.connect(app)
    for tenant, expiry, turns in (("north", 1, 1), ("north", 2, 2), ("south", 2, 1)):
        app.execute(f"set app.claims = '{json.dumps({'tenant': tenant, 'exp': expiry})}'")
        ask(client)
        assert len(client.sessions.get("help").turns) == turns


def test_following_again_erases_what_quoted_a_row_that_went_meanwhile(tickets, sql, rag):
    assert ask(ragsql.connect(tickets()))[0] == {"zq1x"}
    rag.unfollow()
    sql("delete from tickets where id = 1")
    rag.follow("tickets", content="body", title="subject")
    assert not words(sql("table ragsql._turns") + sql("table ragsql._quotes"))


@pytest.mark.parametrize("user", ["", "17"])
def test_tenants_share_no_question_while_a_collection_is_closed(user, tickets, rag):
    client = ragsql.connect(app := tickets())
    app.execute(f"set ragsql.app_user = '{user}'")
    rag.unfollow()
    ask(client, question="Merger?")
    app.execute("set app.tenant = 'south'")
    assert "Merger?" not in shown(client) + ask(client)[1]


def test_a_policy_on_the_role_alone_needs_no_user(tickets):
    client = ragsql.connect(tickets("tenant <> current_user"))
    ask(client, question="Merger?")
    assert "Merger?" in ask(client)[1]


def test_a_session_keeps_its_scope(notes, rag, cli, mock_server):
    ask(rag, where="team = 'south'", question="Merger?")
    sent, prompts = ask(rag)
    assert sent == {"zq3x"} and "Merger?" in prompts
    mock_server.models = set()
    assert words(cli("ask", "Otters?", "--session", "help").output) == {"zq3x"}

    sent, prompts = ask(rag, where="team = 'north'")
    assert sent == {"zq1x", "zq2x"} and "Merger?" not in prompts
    with pytest.raises(ragsql.UsageError, match="several scopes"):
        ask(rag)


def test_a_role_has_its_sessions_after_a_restore_and_none_of_a_dropped_namesake(
    notes, rag, sql, login, postgres, url, new_database, tmp_path
):
    kept, dropped, absent = roles = [postgres.role() for _ in range(3)]
    rag.grant("public")
    for role in roles:
        with ragsql.connect(postgres.as_role(url, role)) as client:
            ask(client)

    def counts(address):
        for role in roles:
            with ragsql.connect(postgres.as_role(address, role)) as client:
                yield len(words(shown(client)))

    def make(role):
        postgres.run(f"create role {role} login password '{login().info.password}'")

    postgres.run(f"drop role {dropped}")
    make(dropped)
    assert list(counts(url)) == [3, 0, 3]

    ragsql.Admin(url).backup(tmp_path / "backup")
    postgres.run(f"drop role {kept}, {absent}")
    make(kept)
    ragsql.Admin(restored := new_database()).restore(tmp_path / "backup")
    make(absent)
    assert list(counts(restored)) == [3, 0, 3]


def test_sessions_are_deleted_by_user_and_by_age(notes, rag, sql, cli, login):
    app = login()
    rag.grant(role := app.info.user)
    client = ragsql.connect(app)
    for user in ("ann", "bob", "cy", ""):
        app.execute(f"set ragsql.app_user = '{user}'")
        for session in ("old", "new"):
            ask(client, session=session)
    ask(rag, session="old")
    sql("update ragsql._turns set started_at = now() - interval '40 days' where session = 'old'")

    def left():
        listed = json.loads(cli("sessions", "list", "--all-users", "--json").stdout)
        return sorted((s["user"], s["session"]) for s in listed if s["role"] == role)

    assert len(left()) == 8 and "ann" in cli("sessions", "list", "--all-users").stdout
    with pytest.raises(ragsql.Error, match="may not see every user"):
        client.sessions.list(all_users=True)
    with app.transaction():
        assert client.sessions.delete(user="cy") == 2
        assert {s["user"] for s in client.sessions.list()} == {role}
    for arguments in ([], ["--all-users"], ["--older-than", "5m"], ["--user", ""]):
        assert cli("sessions", "delete", "--yes", *arguments).exit_code == 2
    assert "2 sessions with their 2 turns" in cli("sessions", "delete", "--user", "ann").stderr
    cli("sessions", "delete", "--user", "ann", "--yes")
    cli("sessions", "delete", "new", "--user", role, "--yes")
    assert "--all-users" in cli("sessions", "delete", "--older-than", "30", "--yes").stderr
    assert rag.sessions.list() == []
    cli("sessions", "delete", "--older-than", "6w", "--all-users", "--yes")
    assert left() == [("bob", "new"), ("bob", "old"), (role, "old")]
    cli("sessions", "delete", "--older-than", "30 days", "--all-users", "--yes")
    assert left() == [("bob", "new")]


def test_a_lock_on_the_chats_stops_no_search_or_worker(notes, rag, sql, login, caplog):
    with (other := login()).transaction():
        other.execute("lock table ragsql.sessions, ragsql._unused_quotes")
        sql("select ragsql.put_document('c', 'Herons.'), ragsql.delete_document('a.md')")
        report = rag.drain()
        assert (report.updated, report.failed) == (1, [])
        assert rag.search("herons")[0].uri == "c"
    assert "stored chats are locked" in caplog.text
