import psycopg
import pytest

TICKETS = """
    select ragsql.create_collection('tickets', 'openai:m-8', 8);
    create table tickets (
        id integer primary key, tenant text, subject text, body text, status text default 'open',
        views integer default 0, created_at timestamptz default '2025-01-02 03:04+01')"""
FOLLOW = """select ragsql.follow_table(
    'tickets', 'tickets', content => '{body}', title => 'subject',
    metadata => '{status,created_at}')"""


@pytest.fixture
def tickets(rag, sql, embedding_server):
    """An empty table. Calling this follows it."""
    sql(TICKETS)
    return lambda: sql(FOLLOW)


@pytest.fixture
def login(postgres, url, sql):
    """Connects as a new role that has been granted something."""
    opened = []

    def connect(*grants):
        role = postgres.role()
        for grant in grants:
            sql(grant.format(role=role))
        opened.append(psycopg.connect(postgres.as_role(url, role), autocommit=True))
        return opened[-1]

    yield connect
    for connection in opened:
        connection.close()


@pytest.fixture
def found(sql):
    def search(query, collection="tickets"):
        hits = sql(
            "select uri from ragsql.search(%s, %s, 1000, mode => 'keyword')", query, collection
        )
        return sorted(uri for (uri,) in hits)

    return search
