"""Words that are planted in documents, and the places where a chat may let them out."""

import re

from chat_support import Scripted, search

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
