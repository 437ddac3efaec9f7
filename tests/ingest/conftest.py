import socket

import pytest


@pytest.fixture
def stored(rag, folder):
    """Each document's metadata, by its uri within the test's folder."""
    return lambda: {
        d["uri"].removeprefix(f"{folder}/"): d["metadata"] for d in rag.documents.list()
    }


@pytest.fixture
def on_machine(monkeypatch):
    return lambda name: monkeypatch.setattr(socket, "gethostname", lambda: name)
