import psycopg
import pytest
from privacy_support import OWN_ROWS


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
