"""What a node of a syntax tree defines, in each of the ways that languages have to say so."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from ragsql.ingest.readers.outline import label

if TYPE_CHECKING:  # Only the child process loads the parser.
    from tree_sitter import Node

_FUNCTIONS = {"arrow_function", "class", "function_expression", "generator_function", "lambda"}
_NO_OWNERS = {"exports", "module", "prototype", "self", "this"}
_MOST_STEPS = 20  # Along a chain such as `a.b.c` or `a = b = c`, which may be of any length.


class Name(NamedTuple):
    path: tuple[str, ...]  # The name, behind those of its owners if they are written with it.
    byte: int


Namer = Callable[["Node"], Name | None]


def own(node: "Node") -> Name | None:
    return _qualified(node.child_by_field_name("name"))


def with_body(node: "Node") -> Name | None:
    """Without one, `struct point` only mentions the type."""
    return own(node) if node.child_by_field_name("body") else None


def declared(node: "Node") -> Name | None:
    """In C, the name lies inside what makes a function, a pointer or an array of it."""
    inner = node.child_by_field_name("declarator")
    while inner and inner.type.endswith("_declarator") and inner.named_child_count:
        inner = inner.child_by_field_name("declarator") or inner.named_children[-1]
    return _qualified(inner)


def with_receiver(node: "Node") -> Name | None:
    """Go's `func (r *Router[T]) Walk` is Router's."""
    receiver = _text(node.child_by_field_name("receiver")).partition("[")[0]
    owner = receiver.replace("*", " ").strip("(,) ").split()[-1:]
    return (name := own(node)) and Name((*owner, *name.path), name.byte)


def implementation(node: "Node") -> Name:
    """Rust's `impl` adds to a type that is defined elsewhere, so it does not take its name."""
    parts = (_text(node.child_by_field_name(field)) for field in ("trait", "type"))
    return Name((label("impl " + " for ".join(filter(None, parts))),), node.start_byte)


def type_or_extension(node: "Node") -> Name | None:
    """So does an extension in Swift."""
    if (name := own(node)) and _text(node.child_by_field_name("declaration_kind")) == "extension":
        return Name((label(f"extension {name.path[-1]}"),), name.byte)
    return name


def bound(node: "Node") -> Name | None:
    """A function may be named by storing it: `Cart.prototype.add = () => {}`."""
    target, value = _field(node, "name left key property"), _field(node, "value right")
    for _ in range(_MOST_STEPS):
        if value and value.type == "assignment_expression":
            value = value.child_by_field_name("right")
    if not target or not value or target.type.endswith(("_pattern", "subscript_expression")):
        return None
    if value.type not in _FUNCTIONS and not _is_component(target, value):
        return None
    path = [part.strip("'\" ") for part in _text(target).split(".")]
    path = [part for part in path if part and part not in _NO_OWNERS]
    return Name(tuple(path), target.start_byte) if path else None


def _is_component(target: "Node", value: "Node") -> bool:
    """As React has them: `const Button = memo(() => {})`."""
    arguments = value.child_by_field_name("arguments")
    is_wrapped = arguments and any(one.type in _FUNCTIONS for one in arguments.named_children)
    return bool(is_wrapped) and _text(target)[:1].isupper()


def _qualified(node: "Node | None") -> Name | None:
    """`Stack<T>::push` gives Stack and push. Ruby's setter `size=` keeps its sign."""
    owners = []
    while node and node.type != "setter" and (inner := node.child_by_field_name("name")):
        if scope := node.child_by_field_name("scope"):
            owners.append(_text(scope.child_by_field_name("name") or scope))
        node = inner
    name = _text(node).strip("'\"`")
    return Name((*owners[-_MOST_STEPS:], name), node.start_byte) if node and name else None


def _field(node: "Node", fields: str) -> "Node | None":
    return next(filter(None, map(node.child_by_field_name, fields.split())), None)


def _text(node: "Node | None") -> str:
    return label(node.text.decode(errors="replace")) if node and node.text else ""
