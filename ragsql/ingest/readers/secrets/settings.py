"""Files of settings that hold credentials."""

import re
from collections.abc import Iterator

from ragsql.ingest.readers.secrets import fields

_SHORTEST_TOKEN = 16
_SHARE_OF_SETTINGS = 0.8  # Of the lines. With fewer, it is prose that shows a sample.
_TOKEN = re.compile(
    r"(?!.*(next|page|continuation))"  # A token for paging opens nothing.
    r".*(secret|token|(secret|access|api|private|account)key|keydata)|auth"
)
# `name: value`, `name = value`, `"name": "value"` or `<name>value`.
_SETTING = re.compile(
    r"""(?<![\w.-])([\w.-]++)["']?[ \t]*+[:=>][ \t]*+"""
    r"""(?:"([^"\n]*+)"|'([^'\n]*+)'|((?![\[{])[^\s,<]*+)|)"""
)
_SETTINGS_LINE = re.compile(r"""[]\[{}<"'-]|(?:export )?[^\s:=]++(?: \w++)? *+[:=]|\S++$""")
_VARIABLE = re.compile(
    r"(?m)^(?:export )?[A-Z0-9_]*?(?:PASSWORD|_PASS|SECRET|TOKEN|API_?KEY|_KEY(?==\S{16}))"
    r"""=["']?([^\s"']{4,})"""
)
_IN_ADDRESS = re.compile(r"://([^\s:/@]*+):(?!(?:\1|pass|password|secret)@)([^\s:/@]++)@")
# A tool's own file holds secrets whatever they look like. It has all the settings of one set.
_TOOLS = (
    {"kind=Secret", "data"},
    {"kind=Secret", "stringdata"},
    {"kind=Config", "clusters", "users"},
    {"terraformversion", "lineage"},
    {"type=service_account", "privatekey"},  # Google Cloud
    {"auths", "auth"},  # Docker
    {"keepassfile", "entry"},
    {"designation=password", "value"},  # 1Password
)
_WITHOUT_NAMES = re.compile(
    r"machine\s++\S++\s++(?:(?:login|account)\s++\S++\s++)*password\s"  # .netrc
    r"|[\w.*/-]++:(?:\d{4,5}|\*):[\w*-]++:[\w.*@-]++:\S++$"  # .pgpass
    r"|PuTTY-User-Key-File-|AGE-SECRET-KEY-",
    re.MULTILINE,
)


def are_credentials(lines: list[str]) -> bool:
    """Whether the lines are settings, and a secret is among them."""
    lines = [line for line in map(str.strip, lines) if not line.startswith(("#", ";"))]
    if _WITHOUT_NAMES.match(text := "\n".join(lines)):
        return True
    fitting = [bool(_SETTINGS_LINE.match(line)) for line in lines]
    if all(fitting[:3]) and any(map(_is_tools_file, text.split("\n---"))):  # It may hold notes.
        return True
    if sum(fitting) < _SHARE_OF_SETTINGS * len(lines):
        return False
    secrets = [
        *_VARIABLE.findall(text),
        *(password for _, password in _IN_ADDRESS.findall(text)),
        *(value for name, value in _settings(text) if _is_secret(name, value)),
    ]
    return not all(map(fields.PLACEHOLDER.search, secrets))


def _is_tools_file(text: str) -> bool:
    marks = {mark for name, value in _settings(text) for mark in (name, f"{name}={value}")}
    return any(tool <= marks for tool in _TOOLS)


def _settings(text: str) -> Iterator[tuple[str, str]]:
    for name, *spellings in set(_SETTING.findall(text)):
        if not (value := "".join(spellings)).isdigit():  # A vocabulary numbers every word.
            yield fields.plain(name), value


def _is_secret(name: str, value: str) -> bool:
    if fields.PASSWORD.fullmatch(name):
        return fields.is_random(value, fields.SHORTEST_PASSWORD)
    return bool(_TOKEN.fullmatch(name)) and fields.is_random(value, _SHORTEST_TOKEN)
