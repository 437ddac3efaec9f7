"""Telling a store of secrets, by its name or by its content."""

import re

_KEY_FILE = re.compile(
    r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?|credentials(\.json)?|client_secret.*\.json|secrets\.ya?ml"
    r"|.*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|env)"
)
# A whole key, as in a PEM file or a JSON string. A manual's shortened example does not match.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:\s{1,20}[A-Z][\w-]{1,20}: .{1,100}){0,3}[\w+/=\\\s]{60,20000}+-----END "
)

REASONS = ("key file", "private key")  # All that the two functions below give.


def by_name(path: str) -> str | None:
    """Why a file of this path is left out, if it is."""
    return "key file" if _KEY_FILE.fullmatch(path.rpartition("/")[2].lower()) else None


def by_content(name: str, text: str) -> str | None:
    """Why a file with this text is left out, if it is."""
    return "private key" if _PRIVATE_KEY.search(text) else None
