"""The upgrade gives stored documents their paths, and lets in nothing that was kept out."""

import os
import subprocess
import sys
import time

import psycopg
import pytest
from embedding_support import names
from files import write
from test_upgrade import RELEASES, checkout

import ragsql

PASSWORDS = "name,url,username,password\nShop,https://shop.example,ada,made-up-1\n"
FILES = {
    "docs/a.md": "---\nlang: en\n---\nOtters.",
    "docs/gone.md": "---\nlang: en\n---\nKept by --no-prune.",
    "docs/empty.txt": "",
    "docs/private/b.md": "Voles.",
    "plain/one/a.md": "Otters.",
    "plain/two/50%.md": "Beavers.",
    "plain/two/empty.txt": "",
    "plain/two/export.csv": PASSWORDS,
    "records/people.csv": "id,name,ssn\n1,Ada,078-05-1120\n",
    "ci/a.md": "A.",
    "ci/b.md": "B.",
    "ci/private/c.md": "C.",
    "home/report.md": "Herons.",
    "home/diary.md": "Dear diary.",
}
FILL = """
import os, sys, ragsql
url, folder = sys.argv[1:]
with ragsql.connect(url) as rag:
    for name in ("docs", "plain", "records", "home", "ci"):
        rag.collections.create(name, embedder="openai:m-8")
    rag.ingest(f"{folder}/docs", "docs", exclude=["private/"], metadata={"secret": True})
    rag.ingest(f"{folder}/plain", "plain", uri_prefix="https://example.com/w")
    rag.ingest(f"{folder}/records", "records", records=ragsql.RecordFields("id", text=("name",)))
    rag.ingest(f"{folder}/ci", "ci", uri_prefix="kb/", exclude=["private/"])
    rag.ingest(f"{folder}/home/report.md", "home")
"""


def stored(rag, collection):
    return {d["uri"].rpartition("/")[2]: d["metadata"] for d in rag.documents.list(collection)}


@pytest.mark.parametrize("commit", RELEASES[:2])  # Later ones record their paths.
def test_the_first_run_lets_in_nothing_that_was_kept_out(
    commit, new_database, folder, tmp_path_factory, embedding_server
):
    url, release = new_database(), checkout(commit, tmp_path_factory.mktemp("release"))
    subprocess.run([sys.executable, "-c", FILL, url, write(folder, FILES)], cwd=release, check=True)
    ragsql.Admin(url).migrate()
    (folder / "docs/gone.md").unlink()
    later = {"docs/new.md": "New.", "docs/private/c.md": "New.", "home/new.md": "New."}
    later |= {"records/more.csv": FILES["records/people.csv"], "plain/three/c.md": "New."}
    for name in later:
        os.utime(write(folder, later) / name, (time.time() + 60,) * 2)

    with psycopg.connect(url) as connection:
        assert connection.execute("select count(own_text) from ragsql._chunks").fetchone() == (0,)
    with ragsql.connect(url) as rag:
        # What a flag kept out, or in, waits for an answer. The rest is done.
        for _ in range(2):
            secret = {"metadata": {"secret": True}} if commit == RELEASES[0] else {}
            report = rag.ingest(folder / "docs", "docs", **secret)
            assert len(report.failed) == 2 and {"a.md", "gone.md"} <= stored(rag, "docs").keys()
            assert stored(rag, "docs").keys() <= {"a.md", "gone.md", "new.md"}
            assert all(metadata["secret"] for metadata in stored(rag, "docs").values())
        assert commit == RELEASES[0] or "new.md" in stored(rag, "docs")
        questions = []
        rag.ingest(
            folder / "docs", "docs", exclude="private/", ask=lambda q: not questions.append(q)
        )
        assert "gone.md" in questions[-1] and list(stored(rag, "docs")) == ["a.md", "new.md"]
        assert rag.ingest(write(folder / "docs", {"x.md": "X."}), "docs").added == 1

        assert names(rag.ingest(folder / "records", "records").failed) != []
        assert list(stored(rag, "records")) == ["people.csv#1"]
        fields = ragsql.RecordFields("id", text=("name",))
        rag.ingest(folder / "records", "records", records=fields, yes=commit == RELEASES[0])
        assert list(stored(rag, "records")) == ["more.csv#1", "people.csv#1"]
        assert rag.find("078-05-1120", collection="records", mode="keyword")["hits"] == []

        write(folder, {"home/report.md": "Edited."})
        assert ((report := rag.ingest(None, "home", yes=True)).added, report.updated) == (0, 1)

        clone = write(
            folder / "clone", {name[3:]: FILES[name] for name in FILES if name[:3] == "ci/"}
        )
        assert rag.ingest(clone, "ci", uri_prefix="kb/", mirror=True).failed
        assert list(stored(rag, "ci")) == ["a.md", "b.md"]

        # With the same command as before, there is nothing to ask. Only the secrets go.
        report = rag.ingest(folder / "plain", "plain", uri_prefix="https://example.com/w")
        assert (report.failed, report.added, report.deleted) == ([], 1, 1)
        assert [path["path"] for path in rag.paths.list("plain")] == [f"{folder}/plain"]
        link = rag.find("beavers", collection="plain")["hits"][0]["link"]
        assert link == "https://example.com/w/two/50%25.md#L1"
