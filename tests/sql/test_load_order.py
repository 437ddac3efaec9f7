"""The SQL reads from top to bottom, and Python knows only its functions."""

import re
from pathlib import Path

import ragsql
from ragsql.database import schema
from ragsql.storage import statements

FILES = schema.function_files()
DEFINITION = r"create or replace \w+ ragsql\.(\w+)"


def code(file):
    return re.sub(r"--.*", "", file.read_text())


def test_the_list_names_every_file_once():
    folder = schema.folder("sql")
    assert sorted([*FILES, folder / "schema.sql"]) == sorted(folder.rglob("*.sql"))


def test_no_file_uses_a_later_one():
    later = {}
    for file in reversed(FILES):
        used = re.findall(r"\b_\w+|\w+(?=\()|(?<=ragsql\.)\w+", code(file))
        ahead = {later[name] for name in later.keys() & used}
        # A plain search reads from its top, and so names the rest of its folder.
        assert ahead <= ({file.parent} if file.name == "search.sql" else set()), file
        later |= dict.fromkeys(re.findall(DEFINITION, code(file)), file.parent)


def test_every_private_function_is_used():
    everything = re.sub(r"--.*", "", schema.script())
    from_python = {f.name for f in vars(statements).values() if isinstance(f, statements.Function)}
    for name in set(re.findall(DEFINITION, everything)) - from_python:
        assert not name.startswith("_") or len(re.findall(rf"\b{name}\b", everything)) > 1, name


def test_only_installing_and_restoring_name_a_private_table():
    package = Path(ragsql.__file__).parent
    naming = {
        str(file.relative_to(package))
        for file in package.rglob("*.py")
        if re.search(r"ragsql\._\w++(?!\()", file.read_text())
    }
    assert naming == {"database/schema.py", "database/restore.py"}
