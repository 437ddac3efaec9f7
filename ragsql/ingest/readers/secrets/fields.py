"""What the name of a field says that it holds, and whether its value is a real secret."""

import re

HEAD = 200_000  # Characters. A store shows what it is long before.
SHORTEST_PASSWORD = 6

# The names of fields, as `plain` spells them.
PASSWORDS = "password|passwd|passphrase|passwort|kennwort|motdepasse|contraseña|secretaccesskey"
PASSWORD = re.compile(rf".*({PASSWORDS})|pass|pwd")
_NO_VALUE = (
    r"[*•x.-]+|[01yn]|yes|no|n/a|true|false|none|null|string|required|optional|\$?[<{].*[>}]"
)
BLANK = re.compile(_NO_VALUE, re.IGNORECASE)
PLACEHOLDER = re.compile(
    rf"^(?:{_NO_VALUE})$|^(?:[$%/]|your)|example|change.?me|\.\.\.|…|xxxx", re.IGNORECASE
)


def is_random(value: str, shortest: int) -> bool:
    """A label, such as a form's "Password", is made of words."""
    if len(value) < shortest or " " in value or not value.isascii():
        return False
    capitals = sum(map(str.isupper, value))
    return any(map(str.isdigit, value)) or 0.25 < capitals / len(value) < 0.75


def plain(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))
