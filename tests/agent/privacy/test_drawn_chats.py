"""A chat shows no more than a search would, whatever is written, hidden and asked."""

import random
import re

import pytest
from chat_support import call, search
from privacy_support import OWN_ROWS, ask, parrot, readable, shown, words

import ragsql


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
