"""Source code, cut at its definitions. Each language is a grammar and a table of its nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ragsql.ingest.readers import isolation, limits
from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.text import plain
from ragsql.ingest.readers.text.code import names


@dataclass(frozen=True)
class Language:
    grammar: str  # The function that gives it.
    definitions: Mapping[str, names.Namer]  # By the type of their nodes.
    has_constructors: bool = False  # A function with its class's name is one.

    def read(self, text: str) -> Document:
        """Code that defeats its parser is still text, and is stored as such."""
        try:
            if len(text) > limits.CODE_CHARACTERS:
                raise Unreadable(f"it has over {limits.CODE_CHARACTERS:,} characters")
            return isolation.run(f"{__name__}.syntax:read", text, self)
        except Unreadable as error:
            return replace(plain.read(text), warning=f"read as plain text, since {error}")


def _each(namer: names.Namer, types: str) -> dict[str, names.Namer]:
    return dict.fromkeys(types.split(), namer)


_C = {
    **_each(names.declared, "function_definition type_definition"),
    **_each(names.with_body, "class_specifier enum_specifier struct_specifier union_specifier"),
    **_each(names.own, "alias_declaration concept_definition preproc_function_def"),
}
_JAVA = _each(
    names.own,
    "annotation_type_declaration class_declaration constructor_declaration delegate_declaration"
    " enum_declaration interface_declaration local_function_statement method_declaration"
    " property_declaration record_declaration struct_declaration",
)
_SCRIPT = {
    **_each(
        names.own,
        "abstract_class_declaration abstract_method_signature class class_declaration"
        " enum_declaration function_declaration function_expression function_signature"
        " generator_function generator_function_declaration interface_declaration"
        " method_definition method_signature type_alias_declaration",
    ),
    **_each(
        names.bound,
        "assignment_expression field_definition pair public_field_definition variable_declarator",
    ),
}

BASH = Language("tree_sitter_bash:language", {"function_definition": names.own})
C = Language("tree_sitter_c:language", _C)
CPP = Language("tree_sitter_cpp:language", _C, has_constructors=True)
CSHARP = Language("tree_sitter_c_sharp:language", _JAVA, has_constructors=True)
GO = Language(
    "tree_sitter_go:language",
    _each(names.own, "function_declaration type_alias type_spec")
    | {"method_declaration": names.with_receiver},
)
JAVA = Language("tree_sitter_java:language", _JAVA, has_constructors=True)
JAVASCRIPT = Language("tree_sitter_javascript:language", _SCRIPT)
KOTLIN = Language(
    "tree_sitter_kotlin:language",
    _each(names.own, "class_declaration function_declaration object_declaration"),
)
PHP = Language(
    "tree_sitter_php:language_php",
    _each(
        names.own,
        "class_declaration enum_declaration function_definition interface_declaration"
        " method_declaration trait_declaration",
    ),
)
PYTHON = Language(
    "tree_sitter_python:language",
    _each(names.own, "class_definition function_definition") | {"assignment": names.bound},
)
RUBY = Language(
    "tree_sitter_ruby:language", _each(names.own, "class method module singleton_method")
)
RUST = Language(
    "tree_sitter_rust:language",
    _each(
        names.own,
        "enum_item function_item function_signature_item macro_definition struct_item trait_item"
        " type_item union_item",
    )
    | {"impl_item": names.implementation, "mod_item": names.with_body},
)
SWIFT = Language(
    "tree_sitter_swift:language",
    _each(
        names.own,
        "function_declaration init_declaration protocol_declaration protocol_function_declaration"
        " typealias_declaration",
    )
    | {"class_declaration": names.type_or_extension},
)
TSX = Language("tree_sitter_typescript:language_tsx", _SCRIPT)
TYPESCRIPT = Language("tree_sitter_typescript:language_typescript", _SCRIPT)
