"""Code is cut at its definitions, and a search for a name finds its definition."""

import ast
import json
import os
import signal
import textwrap
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ragsql.ingest import readers
from ragsql.ingest.readers import formats, limits
from ragsql.ingest.readers.text.code import Language
from ragsql.ingest.readers.text.code.definitions import WHOLE_CHARACTERS
from ragsql.ingest.writing import chunking
from ragsql.models import embedders
from ragsql.settings import DEFAULT_EMBEDDER

# Each sample is a list of sections: a heading, and its lines. FILL makes a definition too long to
# stay whole.
SAMPLES = {
    "py": [
        (None, '"""Carts."""\nimport os'),
        ("größe", "# Wie groß?\n@cache\n# Why.\n@log(\n    1)\nasync def größe():\n    return 'ß'"),
        ("Point {norm}", "class Point:\n    def norm(self):\n        pass"),
        ("Cart", "class Cart:\n    size = 'FILL'"),
        ("Cart > add", "    # Adds.\n    @property\n    def add(self):\n        pass"),
        ("double", "double = lambda x: 2 * x"),
        (None, "LIMIT = 3"),
    ],
    "js": [
        (None, "// A licence."),
        ("load", "/** Loads. */\n\nexport async function load() {}"),
        ("Cart > add", "Cart.prototype.add = function () {};"),
        ("res > set {header}", "res.set =\nres.header = function header() {};"),
        ("Button", "const Button = memo(() => <b/>);"),
        (None, "const total = items.map((a) => a);"),
        ("Shop", "class Shop {\n  size = 'FILL';"),
        ("Shop > #open", "  #open = () => 1;\n}"),
        ("main", "module.exports = function main() {};"),
    ],
    "ts": [
        ("Id", "export type Id = string;"),
        ("Store {get}", "interface Store {\n  get(): Id;\n}"),
        ("Page", "@Component({})\nexport class Page {\n  size = 'FILL';"),
        ("Page > show", "  @Input()\n  show<T>(a: T): void {}\n}"),
    ],
    "tsx": [("App", "export const App = (p: Props) => <div>{p.a}</div>;")],
    "go": [
        (None, "package shop"),
        ("Cart", "// Cart holds.\ntype Cart[T any] struct {\n\tsize int\n}"),
        ("Cart > Add", "// Add adds.\nfunc (c *Cart[T]) Add() {}"),
    ],
    "rs": [
        (None, "mod other;"),
        ("Cart", "/// Holds.\n#[derive(Debug)]\npub struct Cart;"),
        ("impl Display for Cart {fmt}", "impl Display for Cart {\n    fn fmt() {}\n}"),
        ("impl Cart", 'impl Cart {\n    const A: &str = "FILL";'),
        ("impl Cart > add", "    /// Adds.\n    pub fn add() {}\n}"),
        ("twice", "macro_rules! twice {\n    () => {};\n}"),
    ],
    "java": [
        ("Cart", '/** Holds. */\n@Entity\nclass Cart {\n  String size = "FILL";'),
        ("Cart > constructor", "  Cart() {}"),
        ("Cart > add", "  /** Adds. */\n  @Override\n  void add() {}\n}"),
    ],
    "cs": [
        (None, "namespace Shop;"),
        (
            "Cart {Size, Add}",
            "/// Holds.\n[A]\nclass Cart {\n int Size { get; }\n void Add() {}\n}",
        ),
    ],
    "c": [
        (None, "struct point *find(void);"),
        ("point_t {point}", "typedef struct point {\n  int x;\n} point_t;"),
        ("name_of", "/* Names. */\nstatic char *\nname_of(struct point *p)\n{\n}"),
        ("MAX", "#define MAX(a, b) a"),
    ],
    "hpp": [
        (None, "namespace shop {"),
        ("Stack > top", "// The top.\ntemplate <class T>\nT& Stack<T>::top() {}"),
        ("Cart > constructor", "Cart::Cart() {}\n}"),
    ],
    "rb": [
        ("Shop > Cart", "class Shop::Cart\n  SIZE = 'FILL'"),
        ("Shop > Cart > size=", "  def size=(n)\n  end"),
        ("Shop > Cart > empty?", "  # Is it?\n  def self.empty?\n  end\nend"),
    ],
    "php": [
        (None, "<?php"),
        ("Cart {add}", "/** Holds. */\n#[Entity]\nclass Cart {\n  function add() {}\n}"),
    ],
    "kt": [("Shop {open}", "/** Sells. */\nobject Shop {\n  fun open() {}\n}")],
    "swift": [
        ("Cart {init}", "/// Holds.\nstruct Cart {\n  init() {}\n}"),
        ("extension Cart {add}", "extension Cart {\n  func add() {}\n}"),
    ],
    "sh": [(None, "#!/bin/sh"), ("build", "# Builds.\nbuild() {\n  make\n}"), (None, "build")],
}


def filled(text):
    return text.replace("FILL", "wide " * (WHOLE_CHARACTERS // 5))


def source(suffix):
    return "\n\n".join(filled(text) for _, text in SAMPLES[suffix]) + "\n"


def read(name, text, encoding="utf-8"):
    [document] = readers.read_bytes(name, text.encode(encoding))
    return document


def parents(name, text):
    embedder = embedders.load(DEFAULT_EMBEDDER)
    chunks = list(chunking.chunks(read(name, text), embedder))
    vectors = embedder.embed_documents([chunk.embedded for chunk in chunks])
    return [parent for parent, _ in chunking.parents(chunks, vectors)]


def assert_each_line_is_kept_in_its_place(document, text):
    kept = [
        (number, line.rstrip())
        for section in document.sections
        for number, line in enumerate(section.text.split("\n"), section.line)
        if line.strip()
    ]
    lines = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
    assert kept == [(number, line.rstrip()) for number, line in lines if line.strip()]


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
@pytest.mark.parametrize("suffix", SAMPLES)
def test_a_definition_has_its_name_as_heading_and_keeps_its_comments(suffix, newline, encoding):
    document = read(f"a.{suffix}", source(suffix).replace("\n", newline), encoding)
    assert [(" > ".join(s.headings) or None, s.text) for s in document.sections] == [
        (heading, filled(text)) for heading, text in SAMPLES[suffix]
    ]
    assert formats.kind(f"a.{suffix}") == "code"


@st.composite
def damaged(draw):
    """Samples, also of the wrong language, with pieces cut out and put in."""
    suffix = draw(st.sampled_from(list(SAMPLES)))
    text = source(suffix) * 2 + source(draw(st.sampled_from(list(SAMPLES))))
    text = text.replace("wide wide ", draw(st.sampled_from(["", "wide wide "])))
    pieces = ["", "\n", "\r\n", "\r", "\f", "\u2028", "数据😀", "/*", "'''", *"{}()\"'#@\\\t"]
    for _ in range(draw(st.integers(0, 8))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(st.sampled_from(pieces)) + text[at + draw(st.integers(0, 30)) :]
    lines = text.split("\n")
    joins = draw(st.sets(st.integers(0, len(lines))))
    return suffix, "".join(line + " \n"[i not in joins] for i, line in enumerate(lines)) + "x"


@settings(max_examples=300)
@given(damaged())
def test_no_line_is_lost_or_moved_whatever_the_errors(file):
    suffix, text = file
    document = readers.read_text(f"a.{suffix}", text)
    assert document.warning is None
    assert_each_line_is_kept_in_its_place(document, text)
    chunks = list(chunking.chunks(document, embedders.load(DEFAULT_EMBEDDER)))
    assert "".join("".join(chunk.content for chunk in chunks).split()) == "".join(text.split())
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for chunk in chunks:
        assert chunk.content.strip()
        assert chunk.content in "\n".join(lines[chunk.start_line - 1 : chunk.end_line])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.js", "function f() {\n" * 3000 + "}\n" * 3000),
        ("a.js", "x = " + "[" * 50_000),
        ("a.js", "a.b = " * 3000 + "function () {}"),
        ("a.py", "".join(f"{' ' * depth}def f{depth}():\n" for depth in range(600))),
        ("a.cpp", "int " + "a::" * 3000 + "f() {}"),
        ("a.go", "".join(f"func f{number}() {{}}\n" for number in range(20_000))),
    ],
    ids=["functions", "brackets", "assignments", "indents", "scopes", "many"],
)
def test_depth_and_number_lose_nothing(name, text):
    document = read(name, text)
    assert document.warning is None
    assert_each_line_is_kept_in_its_place(document, text)
    assert max(len(" > ".join(section.headings)) for section in document.sections) < 300


def test_minified_code_is_not_headed_by_one_of_its_functions():
    text = "".join(f"function f{number}(a){{return a}}" for number in range(2000))
    assert [(s.headings, s.text) for s in read("a.min.js", text).sections] == [((), text)]


def test_code_past_the_limit_is_read_as_plain_text(monkeypatch):
    monkeypatch.setattr(limits, "CODE_CHARACTERS", 100)
    document = read("a.py", source("py"))
    assert document.warning == "read as plain text, since it has over 100 characters"
    assert_each_line_is_kept_in_its_place(document, source("py"))


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize(
    ("grammar", "cause"), [(f"{__name__}:crash", "crashed"), ("signal:pause", "did not finish")]
)
def test_code_that_defeats_its_parser_is_read_as_plain_text(grammar, cause, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "PARSE_SECONDS", 60 if cause == "crashed" else 0.2)
        document = Language(grammar, {}).read(source("py"))
    assert cause in document.warning
    assert_each_line_is_kept_in_its_place(document, source("py"))
    assert read("a.py", "def f(): pass").sections[0].headings == ("f",)


@pytest.mark.parametrize("module", [json.decoder, textwrap])
def test_what_python_calls_a_definition_is_headed_by_its_name_and_whole_if_it_fits(module):
    text = Path(module.__file__).read_text()
    found, lines = parents("a.py", text), text.split("\n")
    nodes = [n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.FunctionDef | ast.ClassDef)]
    assert len(nodes) > 10
    for node in nodes:
        [parent] = [p for p in found if p.start_line <= node.lineno <= p.end_line]
        assert node.name in parent.section.headings[-1]
        assert "…" not in parent.section.headings[-1]
        if len(code := "\n".join(lines[node.lineno - 1 : node.end_lineno])) <= WHOLE_CHARACTERS:
            assert code in parent.content


@pytest.mark.parametrize("comments", [0, 3, 25, 80])
def test_one_parent_of_a_long_definition_has_its_bare_name(comments):
    above = "".join(f"/// Step {number} of the bread recipe.\n" for number in range(comments))
    body = "".join(f"    let orbit{number} = telescope({number});\n" for number in range(90))
    found = parents("a.rs", f"{above}#[inline]\nfn bake() {{\n{body}}}\n")
    [named] = [parent for parent in found if parent.section.headings == ("bake",)]
    assert {parent.section.headings for parent in found} == {("bake",), ("bake …",)}
    assert f"{above * (comments < 80)}#[inline]\nfn bake() {{" in named.content


def test_a_search_for_a_name_finds_its_definition_before_its_many_uses(rag):
    notes = "".join(f"    # Rule {number}: prices are rounded down.\n" for number in range(50))
    rag.add("model.py", f"class Order:\n{notes}\n    def total(self):\n        return 1\n")
    rag.add("tools.py", "def order(things):\n    return sorted(things)\n")
    use = "def use{}(order: Order) -> Order:\n    return Order(order.total(), Order.total)\n\n"
    rag.add("uses.py", "".join(map(use.format, range(20))))
    for query, heading in {
        "Order": "Order",
        "class Order": "Order",
        "Where is the `Order` class defined?": "Order",
        "order": "order",
        "total()": "Order > total",
        "Order.total": "Order > total",
        "def total": "Order > total",
    }.items():
        assert rag.search(query)[0].heading == heading, query
