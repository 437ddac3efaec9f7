import psycopg
import pytest

import ragsql


@pytest.fixture(scope="module", params=["", "locale 'C'"], ids=["default locale", "C locale"])
def database(request, postgres):
    url = postgres.database(f"template template0 {request.param}")
    with ragsql.connect(url) as rag:
        rag.collections.create("default", weights=False)
    with psycopg.connect(url, autocommit=True) as connection:
        yield connection
