"""Telling a store of secrets, by its name or by its content.

A store is data. Prose and code may show a sample password or token, so only a whole private key
counts against them, or a table of logins whose passwords are no samples.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ragsql.ingest.readers.data import json_values
from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.errors import Unreadable

REASONS = _BY_NAME, _KEY, _LOGINS, _CREDENTIALS = (
    "key file",
    "private key",
    "password list",
    "credentials",
)

_HEAD = 200_000  # Characters. A store shows what it is long before.
_TITLE_LINES = 20
_SHORTEST_PASSWORD, _SHORTEST_TOKEN = 6, 16
_SHARE_OF_SETTINGS = 0.8  # Of the lines. With fewer, it is prose that shows a sample.
_SAMPLE_LOGINS = 2  # A manual may make up so many passwords that look real.

_COPY = re.compile(r"^copy of | ?\(\d+\)|(?: -)? copy(?: \d+)?\b| \d+(?=\.|$)")
_WRAPPER = re.compile(r"gz|ba?k|bkp|backup|old|orig|prev|save|tmp|[\d_-]*")
_TEMPLATE = re.compile(r"[._-](?:example|sample|template|tmpl|dist)(?:\.|$)")
_STORE = re.compile(
    r"""id_(rsa|dsa|ecdsa|ed25519)(_sk)?|(\.git-)?credentials|token\.json|client_secret.*\.json
    |\.?(credentials|passwords|secrets)\.(csv|tsv|json|toml|ya?ml|ini|xlsx?|ods)
    |[._]netrc|\.(pgpass|npmrc|pypirc|htpasswd|dockercfg|envrc)|pgpass\.conf|kubeconfig|\.env\..*
    |.*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx?|1pux|1pif|env|kubeconfig|tf(state|vars)(\.json)?)
    """,
    re.VERBOSE | re.DOTALL,
)
_PROSE_OR_CODE = re.compile(
    r"""\.(md|markdown|mdx|qmd|rmd|re?st|(rst|md)\.txt|adoc|tex|x?html?|ipynb
    |py[ix]?|[cm]?[jt]sx?|[ch](pp)?|cs|css|go|java|kt|php|pl|rb?|rs|sql|swift)$""",
    re.VERBOSE,
)

# In a file, a JSON string or a quoted mail. A manual's shortened example does not match.
_PRIVATE_KEY = re.compile(
    r"""-----BEGIN\s[A-Z0-9\s]{0,20}PRIVATE\sKEY(?:\sBLOCK)?-----
    (?:[\s>]{1,20}[A-Z][\w-]{1,20}:\ .{1,100}){0,3}+
    ([\w+/=\\\s>…]{1,20000}+)-----END\s""",
    re.VERBOSE,
)
_KEY_CHARACTERS = 60  # The shortest kind of key has 64.

# The names of fields, as `_field` spells them.
_PASSWORDS = "password|passwd|passphrase|passwort|kennwort|motdepasse|contraseña|secretaccesskey"
_PASSWORD = re.compile(rf".*({_PASSWORDS})|pass|pwd")
_MAY_BE_OTHER = re.compile(r"pass|(?:has|needs|requires|uses)password")  # A grade, or a yes.
_FILLED = "f1lled"  # In place of a row's values, to test its head alone.
_ACCOUNT = re.compile(
    r".*(user|name|login|account|mail|url|uri|site|host|title|keyid|benutzer|identifiant|usuario)"
)
_TOKEN = re.compile(
    r"(?!.*(next|page|continuation))"  # A token for paging opens nothing.
    r".*(secret|token|(secret|access|api|private|account)key|keydata)|auth"
)
_NO_VALUE = (
    r"[*•x.-]+|[01yn]|yes|no|n/a|true|false|none|null|string|required|optional|\$?[<{].*[>}]"
)
_BLANK = re.compile(_NO_VALUE, re.IGNORECASE)
_PLACEHOLDER = re.compile(
    rf"^(?:{_NO_VALUE})$|^(?:[$%/]|your)|example|change.?me|\.\.\.|…|xxxx", re.IGNORECASE
)
# In a document's table: what authors make up, and remarks that are no password at all.
_OF_SAMPLES = re.compile(r"(?i)\b(?:demo|test(?:ing)?|sample|example|default|seed(?:ed)?)s?\b")
_SAMPLE = re.compile(
    r"(?i)p[a@4][s$5]{2}|s[e3]cr[e3]t|admin|demo|test|guest|default|123|qwerty|://"
)
_WORD = re.compile(r"[a-z]{3,}")
_REMARK = re.compile(
    r"\d{1,4}([./-])\d\d?\1\d{2,4}|[^@]+@[\w-]+\.[\w.-]+|[A-Z]+(?:_[A-Z\d]+)+|[\[(<].*"
)
_CELL_EDGE = re.compile(r"(?<!\\)\|")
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
_PASSWORD_MEMBER = re.compile(rf'(?i)(?:{_PASSWORDS}|"pass|"pwd)"\s*+:')
_NOT_JSON = re.compile(r"(?m)^[ \t]*+(?://|/\*|#|```).*|,(?=\s*+[]}])")  # As people edit it.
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


def by_name(path: str) -> str | None:
    """Why a file of this path is left out, if it is."""
    name = _original(path)
    is_template = name.startswith(".env.") and _TEMPLATE.search(name)
    return _BY_NAME if _STORE.fullmatch(name) and not is_template else None


def by_content(name: str, text: str) -> str | None:
    """Why a file with this text is left out, if it is."""
    if _has_private_key(text):
        return _KEY
    if _TEMPLATE.search(name := _original(name)):
        return None
    text = text.removeprefix("\ufeff")
    lines = [line for line in text[:_HEAD].splitlines() if line.strip()]
    if _PROSE_OR_CODE.search(name):
        return _LOGINS if _is_login_table(lines, title_lines=0) else None
    if _is_login_table(lines, _TITLE_LINES) or _is_login_json(text):
        return _LOGINS
    return _CREDENTIALS if _are_credentials(lines) else None


def by_document(document: Document, is_workbook: bool = False) -> str | None:
    """The same for what a reader has made of a file, whose markup or packing may hide it."""
    texts = [section.text for section in document.sections]
    if _has_private_key("\n".join(texts)):
        return _KEY
    has_logins = any(map(_is_login_sheet, texts)) if is_workbook else _has_login_tables(document)
    return _LOGINS if has_logins else None


def _original(path: str) -> str:
    """A file's name without what copying, packing and backing up have added."""
    first, *suffixes = _COPY.sub("", path.rpartition("/")[2].lower()).rstrip("~").split(".")
    while suffixes and _WRAPPER.fullmatch(suffixes[-1]):
        suffixes.pop()
    return ".".join([first, *suffixes])


def _has_private_key(text: str) -> bool:
    return any(map(_is_whole, _PRIVATE_KEY.findall(text)))


def _is_whole(body: str) -> bool:
    """An ellipsis may be an author's, or stand for lines of base64 that a reader has left out."""
    if "…" + "\n" * 8 in body or "\\…" in body:
        return True
    rest = body.lstrip().removeprefix("…")  # At the foot of a page, it has no empty lines after it.
    return "…" not in rest and sum(map(str.isalnum, rest)) >= _KEY_CHARACTERS


def _is_login_table(lines: list[str], title_lines: int) -> bool:
    """Whether one of the first lines is a header, and most of those below it are logins' rows."""
    for number, line in enumerate(lines[: title_lines + 1]):
        for separator in {*line} & {*",;\t|"}:
            header = _cells([line], separator)[0]
            if _is_login((name, _FILLED) for name in header):
                below = _cells(lines[number + 1 :], separator)
                rows = [row for row in below if len(row) > len(header) / 2]
                if 2 * len(rows) >= len(below) and any(
                    _is_login(zip(header, row, strict=False)) for row in rows
                ):
                    return True
    return False


def _cells(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # The rows above a quote that is never closed are kept.
        rows += csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return rows or [[]]


def _is_login_json(text: str) -> bool:
    if _PASSWORD_MEMBER.search(text, 0, _HEAD):
        with suppress(Unreadable):
            sections = json_values.read(_NOT_JSON.sub("", text)).sections
            return any(_is_login(row) for section in sections for row in _rows(section.text))
    return False


def _is_login_sheet(text: str) -> bool:
    """If a wide title was taken for the header, the columns' names are among the values."""
    rows = _rows(text)
    values = ["\t".join(value or name for name, value in row) for row in rows]
    return any(map(_is_login, rows)) or _is_login_table(values, _TITLE_LINES)


def _has_login_tables(document: Document) -> bool:
    """Whether its tables hold more real passwords than a manual would, or are most of it."""
    passwords, size = set[str](), 0
    for section in document.sections:
        if any(map(_OF_SAMPLES.search, section.headings[-1:])):
            continue
        for table in (section.text[b.start : b.end] for b in section.blocks if b.header):
            if found := {*_real_passwords(table)}:
                passwords, size = passwords | found, size + len(table)
            if len(passwords) > _SAMPLE_LOGINS:
                return True
    return 2 * size > sum(len(section.text) for section in document.sections)


def _real_passwords(table: str) -> Iterator[str]:
    """Of a table with bars between its cells. A title, or an empty row, may be above its head."""
    rows = [
        [cell.replace("\\", "").strip(" *`") for cell in _CELL_EDGE.split(line)]
        for line in table[:_HEAD].split("\n")
    ]
    heads = (row for row in rows[:_TITLE_LINES] if _is_login((name, _FILLED) for name in row))
    if head := next(heads, None):
        at = next(n for n, name in enumerate(head) if _PASSWORD.fullmatch(_field(name)))
        for row in rows:
            if row[at:] and _looks_real(row[at], row) and _is_login(zip(head, row, strict=False)):
                yield row[at]


def _looks_real(password: str, row: list[str]) -> bool:
    """A made-up one often starts with the name of its account or its role."""
    others = _WORD.findall(" ".join(cell for cell in row if cell != password).lower())
    return (
        _is_random(password, _SHORTEST_PASSWORD)
        and not (_PLACEHOLDER.search(password) or _SAMPLE.search(password))
        and not _REMARK.fullmatch(password)
        and not password.lower().startswith(tuple(others))
    )


def _rows(text: str) -> list[list[tuple[str, str]]]:
    """The names and values in a sheet or a JSON list, as its reader has written them."""
    lines = text[:_HEAD].split("\n")
    return [[cell.partition(": ")[::2] for cell in line.split(" | ")] for line in lines]


def _is_login(record: Iterable[tuple[str, str]]) -> bool:
    """Whether it has a password, and says what that opens."""
    filled = [(_field(name), value.strip()) for name, value in record if len(name.split()) < 4]
    has_account = any(_ACCOUNT.fullmatch(name) and value for name, value in filled)
    return has_account and any(_is_password(name, value) for name, value in filled)


def _is_password(name: str, value: str) -> bool:
    if _MAY_BE_OTHER.fullmatch(name):
        return _is_random(value, _SHORTEST_PASSWORD)
    return bool(_PASSWORD.fullmatch(name) and value and not _BLANK.fullmatch(value))


def _are_credentials(lines: list[str]) -> bool:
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
    return not all(map(_PLACEHOLDER.search, secrets))


def _is_tools_file(text: str) -> bool:
    marks = {mark for name, value in _settings(text) for mark in (name, f"{name}={value}")}
    return any(tool <= marks for tool in _TOOLS)


def _settings(text: str) -> Iterator[tuple[str, str]]:
    for name, *spellings in set(_SETTING.findall(text)):
        if not (value := "".join(spellings)).isdigit():  # A vocabulary numbers every word.
            yield _field(name), value


def _is_secret(name: str, value: str) -> bool:
    if _PASSWORD.fullmatch(name):
        return _is_random(value, _SHORTEST_PASSWORD)
    return bool(_TOKEN.fullmatch(name)) and _is_random(value, _SHORTEST_TOKEN)


def _is_random(value: str, shortest: int) -> bool:
    """A label, such as a form's "Password", is made of words."""
    if len(value) < shortest or " " in value or not value.isascii():
        return False
    capitals = sum(map(str.isupper, value))
    return any(map(str.isdigit, value)) or 0.25 < capitals / len(value) < 0.75


def _field(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))
