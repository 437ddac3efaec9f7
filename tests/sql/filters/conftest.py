import pytest
from psycopg.types.json import Jsonb


@pytest.fixture
def store(rag, sql, embedding_server):
    """Stores a document for each of a key's values, and gives the values that pass a condition."""
    rag.collections.create("default", embedder="openai:m-8")

    def put(key, *values):
        for value in values:
            sql(
                "select ragsql.put_document(lpad(count(*)::text, 4), 'Text.', metadata => %s) "
                "from ragsql.documents",
                Jsonb({key: value}),
            )
        return lambda where: [row["metadata"].get(key) for row in rag.documents.list(where=where)]

    return put
