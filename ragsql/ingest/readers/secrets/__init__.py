"""Telling a store of secrets, by its name or by its content.

A store is data. Prose and code may show a sample password or token, so only a whole private key
counts against them, or a table of logins whose passwords are no samples.
"""

import re

from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.secrets import fields, logins, settings

REASONS = _BY_NAME, _KEY, _LOGINS, _CREDENTIALS = (
    "key file",
    "private key",
    "password list",
    "credentials",
)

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
    lines = [line for line in text[: fields.HEAD].splitlines() if line.strip()]
    if _PROSE_OR_CODE.search(name):
        return _LOGINS if logins.in_lines(lines, title_lines=0) else None
    if logins.in_lines(lines) or logins.in_json(text):
        return _LOGINS
    return _CREDENTIALS if settings.are_credentials(lines) else None


def by_document(document: Document, is_workbook: bool = False) -> str | None:
    """The same for what a reader has made of a file, whose markup or packing may hide it."""
    texts = [section.text for section in document.sections]
    if _has_private_key("\n".join(texts)):
        return _KEY
    has_logins = any(map(logins.in_sheet, texts)) if is_workbook else logins.in_tables(document)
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
