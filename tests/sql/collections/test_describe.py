"""`describe` tells what a collection holds, in terms that a filter takes."""

import json

import files
import pytest

import ragsql

FILES = {
    "bills/2025/2025-03-14.md": "---\nsum: 20\npaid: true\nby: {name: Ann}\n---\nGas.",
    "bills/2026/a/2026-01-02.md": "---\nsum: 7.5\ntags: [x, y]\ndue: 2026-02-01\n---\nWater.",
    "bills2/2025-06.txt": "Power.",
    "2025-04-01.csv": "shop,paid\nEly,1\nRye,2\n",
}


@pytest.fixture(autouse=True)
def filled(rag, folder, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")
    files.write(folder, FILES)
    rag.ingest(folder)


def test_it_tells_of_folders_days_keys_and_tables(rag, folder, sql):
    told = rag.describe()
    assert sql("select ragsql.describe('default')") == [(told,)]
    assert (told["documents"], told["root"]) == (4, f"{folder}/")
    assert told["folders"] == {"bills": 2, "bills/2025": 1, "bills/2026": 1, "bills2": 1}
    assert told["formats"] == {"md": 2, "txt": 1, "csv": 1}
    assert told["dated"] == {"first": "2025-03-14", "last": "2026-01-02"}
    assert told["keys_exact"]
    assert told["keys"] == {
        "sum": {"type": "number", "min": 7.5, "max": 20},
        "due": {"type": "date", "min": "2026-02-01", "max": "2026-02-01"},
        "paid": {"type": "boolean", "values": [True]},
        "by.name": {"type": "text", "values": ["Ann"]},
        "tags": {"type": "list", "values": ["x", "y"]},
    }
    columns = [{"name": "shop", "type": "text"}, {"name": "paid", "type": "number"}]
    uri = str(folder / "2025-04-01.csv")
    assert told["tables"] == [{"uri": uri, "name": None, "rows": 2, "columns": columns}]


def test_each_count_is_what_its_filter_finds(rag):
    rag.add("loose", "No folder.", metadata={"language": "fr"})
    told = rag.describe()
    counts = {f"uri like '{told['root']}{name}/%'": n for name, n in told["folders"].items()}
    for key in ("format", "language"):
        counts |= {f"{key} = '{value}'": n for value, n in told[f"{key}s"].items()}
    assert "language = 'fr'" in counts and told["folders"]
    assert {where: rag.find(where=where)["matches"] for where in counts} == counts


def test_it_tells_only_of_what_passes(rag):
    told = rag.describe(where="sum > 10")
    assert (told["documents"], told["tables"]) == (1, [])
    assert sorted(told["keys"]) == ["by.name", "paid", "sum"]
    nothing = rag.describe(uris=[])
    assert (nothing["documents"], nothing["root"], nothing["keys"]) == (0, "", {})
    assert nothing["dated"] == {"first": None, "last": None}
    with pytest.raises(ragsql.UsageError, match='unknown option "k"'):
        rag.describe(k=3)


def test_the_command_prints_it(rag, cli):
    shown = " ".join(cli("collections", "show").output.split())
    for words in (
        "folders bills (2), bills/2025 (1)",
        "dated 2025-03-14 to 2026-01-02",
        "key sum number: 7.5 to 20",
        "2025-04-01.csv, 2 rows: shop (text), paid (number)",
    ):
        assert words in shown
    assert json.loads(cli("collections", "show", "--json").output).items() > rag.describe().items()
