"""The YAML between `---` lines, or TOML between `+++` lines, at the top of a Markdown file."""

import re
import tomllib
from typing import Any

import yaml

from ragsql.aliases import Json
from ragsql.ingest.readers.metadata import LITERAL, check_metadata, check_metadata_size, too_deep

_YAML = re.compile(r"\s*+^---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_TOML = re.compile(r"\s*+^\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_FIRST_KEY = re.compile(r"""(?:[ \t]*(?:#.*)?\n)*+[ \t]*["']?\w[\w .-]*+["']?[ \t]*[:=]""")
_LISTS = ("tags", "keywords", "categories", "aliases")


class _Loader(yaml.SafeLoader):
    """The pure Python loader, since deep nesting overflows the C one's stack."""

    def resolve(self, kind: type[yaml.Node], value: str, implicit: tuple[bool, bool]) -> str:
        """YAML 1.1 would read `no` as false, `12:30` as 750, `01234` as 668 and `1.10` as 1.1."""
        tag: str = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        if tag.endswith((":bool", ":int", ":float")) and not LITERAL.fullmatch(value):
            return self.DEFAULT_SCALAR_TAG
        if tag.endswith(":float") and isinstance(_fraction(value), str):
            return self.DEFAULT_SCALAR_TAG
        return tag

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """In older PyYAML, a few lines of merge keys can copy one another without end."""
        super().flatten_mapping(node)
        check_metadata_size(len(node.value))


def read(text: str) -> tuple[Json | None, int]:
    """The metadata and the offset at which it ends. The metadata is None if it does not parse."""
    match = _YAML.match(text) or _TOML.match(text)
    if not match or (match[1].strip() and not _FIRST_KEY.match(match[1])):
        return {}, 0  # Prose between two rules.
    check_metadata_size(len(match[1]))
    try:
        value: Any = (
            yaml.load(match[1], _Loader)
            if match.re is _YAML
            else tomllib.loads(match[1], parse_float=_fraction)
        )
    except RecursionError:
        raise too_deep("front matter") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError):  # As for `!!bool maybe`.
        return None, match.end()
    if not isinstance(value, dict | None):
        return None, match.end()
    return {k: _listed(k, v) for k, v in check_metadata(value or {}).items()}, match.end()


def _fraction(text: str) -> float | str:
    """1.10 stays as it is written, since it may be a version. A `where` still sees its number."""
    return text if "." in text and text.endswith("0") and text[-2] != "." else float(text)


def _listed(key: str, value: Any) -> Any:
    """Notes and blogs take `tags: a, b` as a list."""
    if key.lower() in _LISTS and isinstance(value, str) and "," in value:
        return [*filter(None, map(str.strip, value.split(",")))]
    return value
