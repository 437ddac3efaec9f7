"""Two tenants' tickets, and articles that are everyone's."""

import re

ACME, GLOBEX = 7, 8
OWN = re.compile("jams")
FOREIGN = re.compile("(?i)zeppelin|secret")


def fill(rag, sql):
    sql(f"""create table tickets (id integer primary key, org integer, body text, status text);
            insert into tickets values (1, {ACME}, 'The printer jams.', 'jams'),
                                       (2, {GLOBEX}, 'The zeppelin printer leaks.', 'secret')""")
    for name in ("tickets", "articles"):
        rag.collections.create(name, embedder="openai:m-8")
    rag.follow(
        "tickets", "tickets", content=["body"], title="status", metadata=["status"], tenant="org"
    )
    rag.add("manual", "Switch the printer off.", "articles")


def is_acmes(seen):
    return bool(OWN.search(str(seen))) and not FOREIGN.search(str(seen))
