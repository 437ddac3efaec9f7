"""No text makes one of the product's patterns take more than linear time."""

import ast
import re
from collections import defaultdict
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest
from backtracking import slow_text

import ragsql

ROOT = Path(ragsql.__file__).parent
SOURCES = {
    path.relative_to(ROOT).as_posix(): path.read_text()
    for path in sorted([*ROOT.rglob("*.py"), *ROOT.rglob("*.js")])
}
EXEMPT = {
    "database/restore.py": "It reads what pg_restore writes.",
}
_FLAGS_AT = {"compile": 1, "sub": 4, "split": 3} | dict.fromkeys(
    ("match", "fullmatch", "search", "findall", "finditer"), 2
)
_JS_LITERAL = re.compile(r"(?:[(,=&]|^) */(?!\*)((?:\\.|\[(?:\\.|[^]\\])*]|[^/\\[])+)/([a-z]*)")


def in_python(name):
    """Each pattern's line, source, flags and use."""
    nodes = nodes_of(name)
    module = import_module(f"ragsql.{name[:-3].replace('/', '.')}".removesuffix(".__init__"))
    names = {node.value: ast.unparse(node.targets[0]) for node in nodes if type(node) is ast.Assign}
    for call in nodes:
        match call:
            case ast.Call(ast.Attribute(ast.Name("re"), method)) if method in _FLAGS_AT:
                flags = call.args[_FLAGS_AT[method] :]
                flags += [given.value for given in call.keywords if given.arg == "flags"]
                source, *flags = (value_of(node, module) for node in (call.args[0], *flags))
                uses = uses_of(names.get(call), name) if method == "compile" else {method}
                for use in {use if use.endswith("match") else "search" for use in uses}:
                    yield call.lineno, source, sum(flags), use


def value_of(node, module):
    """What is known only at run time stands in as a letter."""
    try:
        return eval(ast.unparse(node), {}, defaultdict(lambda: "x", vars(module)))
    except (TypeError, AttributeError):
        return "x"


def uses_of(constant, name):
    """The methods called on it. If it is passed around, any may be."""
    if constant is None:
        return {"search"}
    names = [name] if constant.startswith("_") else [n for n in SOURCES if n.endswith(".py")]
    return {
        getattr(node, "attr", "search")
        for other in names
        if constant in SOURCES[other]
        for node in nodes_of(other)
        for child in ast.iter_child_nodes(node)
        if constant in (getattr(child, "id", None), getattr(child, "attr", None))
        and isinstance(child.ctx, ast.Load)
        and not isinstance(node, ast.Compare)
    } or {"search"}


@cache
def nodes_of(name):
    return list(ast.walk(ast.parse(SOURCES[name])))


def in_javascript(name):
    for number, line in enumerate(SOURCES[name].split("\n"), 1):
        for source, flags in _JS_LITERAL.findall(line):
            known = re.sub(r"\\p\{\w+}", r"\\w", source)  # Python has no classes such as \p{L}.
            yield number, known, sum(getattr(re, f.upper()) for f in flags if f in "ims"), "search"


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, text in SOURCES.items()
        if (name.endswith(".js") or re.search(r"\bimport re\b", text)) and name not in EXEMPT
    ],
)
def test_every_pattern_takes_linear_time(name):
    patterns = in_python(name) if name.endswith(".py") else in_javascript(name)
    slow = [
        f"{name}:{line} on {text}"
        for line, source, flags, use in patterns
        if (text := slow_text(source, flags, use))
    ]
    assert not slow, "\n".join(slow)


def test_patterns_are_found_with_their_use():
    assert (r"\S", 0, "search") in [found[1:] for found in in_python("ingest/writing/chunking.py")]
    assert "fullmatch" in [use for *_, use in in_python("ingest/readers/choice.py")]
    assert [*in_javascript("serve/web/page/search.js")]


@pytest.mark.parametrize(
    ("slow", "quick"),
    [
        (r"\s+$", r"(?<!\s)\s+$"),
        (r"^(a+)+b", r"^(a++)+b"),
        (r"^x\d*\d*y", r"^x\d{0,500}\d*y"),
        (r"<b>.*?</b>", r"<b>[^<]*</b>"),
        (r"(?s)^(?:<!.*?>\s*)*<map", r"(?s)^(?><!.*?>\s*)*<map"),
        (r"\w(?=\w*!)", r"\b\w(?=\w*!)"),
        (r"(['`]).*\1!", r"(['`])\1*"),
    ],
)
def test_a_slow_pattern_is_told_from_a_quick_one(slow, quick):
    assert slow_text(slow)
    assert not slow_text(quick)
