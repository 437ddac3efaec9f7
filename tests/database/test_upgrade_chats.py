"""A release's turns stay their askers', and come under today's rules."""

import subprocess
import sys

import psycopg
from test_upgrade import checkout

import ragsql

# Run by the release. The mock server plays the model.
FILL = """
import sys, psycopg, ragsql
url, reader_url, dropped_url, model_url = sys.argv[1:]
def ask(client, session, collection):
    client.agent(session, collection=collection, base_url=model_url).ask("Otters?")
with psycopg.connect(url, autocommit=True) as owner:
    rag = ragsql.connect(owner)
    for name in ("kept", "deleted", "remade", "tickets"):
        rag.collections.create(name, embedder="openai:m-8")
        rag.grant("public", name)
    owner.execute('''
        create table tickets (id integer primary key, tenant text, body text);
        select ragsql.follow_table('tickets', 'tickets', '{body}');
        insert into tickets values (1, 'north', 'Otters like tickets.');
        alter table tickets enable row level security;
        create policy own on tickets using (tenant = current_setting('app.tenant', true));
        grant select on tickets to public''')
    app = psycopg.connect(reader_url, autocommit=True)
    for name in ("kept", "deleted", "deleted", "remade"):
        rag.add("a", f"Otters like {name}.", name)
        ask(ragsql.connect(app), name, name)
    app.execute("set app.tenant = 'north'")
    ask(ragsql.connect(app), "unnamed", "tickets")
    app.execute("set ragsql.app_user = 'ann'")
    ask(ragsql.connect(app), "named", "tickets")
    with ragsql.connect(dropped_url) as other:
        ask(other, "theirs", "kept")
    rag.documents.delete("a", "deleted")
    rag.collections.delete("remade")
    rag.collections.create("remade", embedder="openai:m-8")
    rag.add("a", "Herons.", "remade")
    rag.grant("public", "remade")
"""


def answers(client):
    names = (each["session"] for each in client.sessions.list())
    return {name: [turn.answer for turn in client.sessions.get(name).turns] for name in names}


def test_a_releases_turns_are_kept_withheld_or_erased(
    new_database, postgres, tmp_path, mock_server, embedding_server
):
    url, reader, dropped = new_database(), postgres.role(), postgres.role()
    urls = [postgres.as_role(url, role) for role in (reader, dropped)]
    mock_server.replies = [
        "Kept.",
        "Gone.",
        "Gone again.",
        "Gone.",
        "North's.",
        "Ann's.",
        "Theirs.",
    ]
    line = [sys.executable, "-c", FILL, url, *urls, mock_server.base_url]
    subprocess.run(line, cwd=checkout("f4b7537", tmp_path), check=True)
    postgres.run(f"drop role {dropped}")
    ragsql.Admin(url).migrate()

    with (
        psycopg.connect(url, autocommit=True) as owner,
        psycopg.connect(urls[0], autocommit=True) as app,
    ):
        postgres.run(f"create role {dropped} login password '{app.info.password}'")
        with ragsql.connect(urls[1]) as namesake:
            assert answers(namesake) == {}
        rag, client = ragsql.connect(owner), ragsql.connect(app)
        assert answers(client) == {"kept": ["Kept."], "deleted": [None, None], "remade": [None]}
        app.execute("set app.tenant = 'south'")
        assert answers(client) == {}
        app.execute("set ragsql.app_user = 'ann'")
        assert answers(client) == {"named": [None]}
        app.execute("set app.tenant = 'north'")
        rag.drain()
        assert answers(client) == {"named": ["Ann's."]}

        assert len(rag.sessions.list(all_users=True)) == 6
        assert [each["session"] for each in rag.sessions.list(user="ann")] == ["named"]
        stored = str(owner.execute("table ragsql._turns").fetchall())
        assert "like kept" in stored
        assert not any(text in stored for text in ("Gone", "like deleted", "like remade"))
