"""After any edits, moves, flags, absences and kills, a collection holds what a model says."""

import shutil
from itertools import count

import pytest
from embedding_support import assert_statistics_equal_a_recount
from files import archive, write
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from ragsql.database.cursors import Cursor

NAMES = st.sampled_from(
    [
        f"{folder}{name}"
        for folder in ("", "hr/", "hr/old/", "old/")
        for name in ("a.md", "b.txt", "c.zip")
    ]
)
# What each pattern leaves out, of the names within the path that it was given to.
PATTERNS = {
    "old/": lambda name: "old" in name.split("/")[:-1],
    "/old": lambda name: name.startswith("old/"),
    "*.txt": lambda name: name.endswith(".txt"),
}
FLAGS = st.fixed_dictionaries(
    {},
    optional={
        "exclude": st.sampled_from([*PATTERNS]),
        "metadata": st.dictionaries(st.sampled_from("xy"), st.integers(0, 2), max_size=1),
    },
)
KEY = f"-----BEGIN PRIVATE KEY-----\n{'QUJD' * 30}\n-----END PRIVATE KEY-----"
STEPS = settings(max_examples=25, stateful_step_count=30)


class Killed(BaseException):
    pass


def test_a_collection_holds_what_was_meant(rag, connection, folder, embedding_server):
    numbers = count()

    class Folder(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.name, self.root = f"c{next(numbers)}", folder / str(next(numbers))
            self.texts, self.deleted, self.is_in_step = {}, set(), False
            self.flags = {"": ([], {}), "hr/": ([], {})}
            self.ever = set()  # Each text that some run might have been right to store.
            rag.collections.create(self.name, embedder="openai:m-8", weights=False)
            rag.add("put", "A program's.", self.name)
            self.edit("keep.md"), self.edit("hr/keep.md")
            self.ingest("", {})

        def teardown(self):
            self.renew()
            assert_statistics_equal_a_recount(connection, self.name)
            rag.collections.delete(self.name)

        def meant(self):
            documents = {"put": ("A program's.", {})}
            for name, text in self.texts.items():
                uri, metadata = name + "/in.md" * name.endswith(".zip"), {}
                is_out = text == KEY or uri in self.deleted
                for path, (patterns, given) in self.flags.items():
                    if name.startswith(path):
                        is_out |= any(PATTERNS[p](name.removeprefix(path)) for p in patterns)
                        metadata |= given
                if not is_out:
                    documents[uri] = text, metadata
            return documents

        def held(self):
            query = "select uri, content, metadata from ragsql.documents where collection = %s"
            return {
                uri.removeprefix(f"{self.root}/"): (
                    text,
                    {k: metadata[k] for k in "xy" if k in metadata},
                )
                for uri, text, metadata in connection.execute(query, [self.name])
            }

        def run(self, path=None, **flags):
            self.ever |= {text for text, _ in self.meant().values()}
            return rag.ingest(path, self.name, **flags)

        @rule(name=NAMES, text=st.sampled_from([None, None, None, "Same.", KEY]))
        def edit(self, name, text=None):
            if self.is_deleted(name) and text == "Same.":  # A twin could pass for it, renamed.
                return
            self.texts[name], self.is_in_step = text or f"Text {next(numbers)}.", False
            is_zip = name.endswith(".zip")
            write(
                self.root,
                {name: archive({"in.md": self.texts[name]}) if is_zip else self.texts[name]},
            )

        def is_deleted(self, name):
            return not self.deleted.isdisjoint([name, f"{name}/in.md"])

        @rule(name=NAMES)
        def remove(self, name):
            if self.texts.pop(name, None):
                (self.root / name).unlink()
                self.is_in_step = False

        @rule(name=NAMES, to=NAMES)
        def rename(self, name, to):
            is_same_kind = name.endswith(".zip") == to.endswith(".zip")
            if (
                name in self.texts
                and is_same_kind
                and not (self.is_deleted(name) or self.is_deleted(to))
            ):
                (self.root / to).parent.mkdir(exist_ok=True)
                (self.root / name).replace(self.root / to)
                self.texts[to], self.is_in_step = self.texts.pop(name), False

        @rule(path=st.sampled_from(["", "hr/"]), flags=FLAGS)
        def ingest(self, path, flags):
            patterns, metadata = self.flags[path]
            patterns += [flags["exclude"]] if "exclude" in flags else []
            metadata |= flags.get("metadata", {})
            assert self.run(self.root / path, **flags).failed == []
            held, meant = (
                {uri: d for uri, d in documents.items() if uri.startswith(path)}
                for documents in (self.held(), self.meant())
            )
            assert held == meant
            self.is_in_step = not path

        @rule()
        def reset(self):
            self.flags[""] = [], {}
            self.run(self.root, reset=True)
            self.is_in_step = True

        @rule()
        def renew(self):
            before, dry = self.held(), self.run(dry_run=True)
            assert self.held() == before
            report = self.run()
            assert (dry.added, dry.updated, dry.deleted) == (
                report.added,
                report.updated,
                report.deleted,
            )
            assert report.failed == [] and not rag.find(collection=self.name)["ingesting"]
            self.is_in_step = True

        @rule(statements=st.integers(10, 45))
        def kill(self, statements):
            left, rows = count(statements, -1), Cursor.rows

            def dying(*arguments):
                if next(left) <= 0:
                    raise Killed
                return rows(*arguments)

            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(Cursor, "rows", dying)
                try:
                    self.run()
                    self.is_in_step = True
                except Killed:
                    pass

        @rule(leaves_mount_point=st.booleans())
        def unmount(self, leaves_mount_point):
            before, away = self.held(), self.root.rename(folder / "away")
            if leaves_mount_point:
                self.root.mkdir()
            assert self.run(yes=True).failed and self.held() == before
            shutil.rmtree(self.root, ignore_errors=True)
            away.rename(self.root)

        @rule()
        def move(self):
            self.renew()
            self.root = self.root.rename(folder / str(next(numbers)))
            report = self.run(self.root)
            assert (report.added, report.updated, report.deleted, report.embedded) == (0, 0, 0, 0)

        @precondition(lambda self: self.is_in_step)
        @rule(name=NAMES)
        def delete_by_hand(self, name):
            uri = name + "/in.md" * name.endswith(".zip")
            if uri in self.meant() and self.texts[name] != "Same.":
                rag.documents.delete(f"{self.root}/{uri}", self.name)
                self.deleted.add(uri)

        @rule(name=NAMES)
        def name_a_file(self, name):
            if name in self.texts:
                self.deleted -= {name, f"{name}/in.md"}
                self.run(self.root / name)

        @invariant()
        def holds_only_what_was_meant(self):
            held = self.held()
            assert {text for text, _ in held.values()} <= self.ever and "put" in held
            assert self.deleted.isdisjoint(held)
            assert not self.is_in_step or held == self.meant()

    run_state_machine_as_test(Folder, settings=STEPS)
