"""What a path says of a Maildir, which has a file for each message in `new/` or `cur/`.

It goes by names alone, so that the same holds on a disk and in an archive.
"""

import os
import re
from collections.abc import Callable

IsFolder = Callable[[str], bool]

DELETED, INDEX = "deleted mail", "mail index"

# A message is named TIME.DELIVERY.HOST, and its flags follow. Windows allows no colon before them.
_MESSAGE = re.compile(
    r"(?<![^/\\])(?P<state>cur|new|tmp)(?P<name>[/\\]"
    r"(?:\d{9,13}(?:_\d+)?\.[^./\\]+\.[^/\\:;!]+|[^/\\:;!]+(?=[:;!]2,)))"
    r"(?:[:;!]2,(?P<flags>[A-Za-z]*))?\Z"
)
# What servers and mail programs keep beside the messages.
_INDEX = re.compile(
    r"dovecot(-(uidlist|keywords|uidvalidity|acl-list)|(\.list)?\.index|\.mailbox\.log)(\.\w+)*"
    r"|courier(imap|pop3)\w+|maildir(folder|size)|msgFilterRules\.dat|popstate\.dat"
)


def steady(path: str, is_folder: IsFolder = os.path.isdir) -> str:
    """A message's path without what changes as it is seen and flagged. Any other is as it was."""
    found = _message(path, is_folder)
    if not found or found["state"] == "tmp":
        return path
    return f"{path[: found.start()]}cur{found['name']}"


def may_be_message(path: str) -> bool:
    return bool(_MESSAGE.search(path))


def objection(path: str, is_folder: IsFolder = os.path.isdir) -> str | None:
    """Why a file is left out, if it is."""
    folder, slash, name = path.rpartition("/")
    if _INDEX.fullmatch(name) or (name == "subscriptions" and is_folder(f"{folder}{slash}cur")):
        return INDEX
    if found := _message(path, is_folder):
        if found["state"] == "tmp":
            return "mail being delivered"
        if "T" in (found["flags"] or ""):
            return DELETED
    return None


def is_hidden(path: str, is_folder: IsFolder = os.path.isdir) -> bool:
    """Whether its own name hides it. A Maildir's subfolders start with a dot too, as `.Sent`."""
    folder, slash, name = path.rpartition("/")
    return name.startswith(".") and not all(
        is_folder(f"{maildir}cur") for maildir in (folder + slash, f"{path}/")
    )


def _message(path: str, is_folder: IsFolder) -> re.Match[str] | None:
    """Other folders are named `new` or `tmp` too, but have no `cur` beside them."""
    found = _MESSAGE.search(path)
    is_in_maildir = found and (found["state"] == "cur" or is_folder(f"{path[: found.start()]}cur"))
    return found if is_in_maildir else None
