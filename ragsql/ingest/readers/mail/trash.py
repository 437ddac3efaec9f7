"""Telling mail that was thrown away. It holds on a disk and in an archive alike.

A name is not enough, since any file or folder may be called `junk` or `bin`.
"""

import re
import unicodedata
from collections.abc import Callable, Collection

from ragsql.ingest.readers import formats, kinds
from ragsql.ingest.readers.choice import MAILBOX

REASON = "trash or spam"

# As mail programs and services name these folders, and Gmail its labels.
_NAME = re.compile(
    r"""trash|bin|deleted(\ (items|messages))?|spam|junk|(junk|bulk)[ -]?(e-?)?mail
    |papierkorb|gelöscht(e\ (elemente|objekte))?|spamverdacht
    |corbeille|éléments\ supprimés|(courrier\ )?indésirables?
    |papelera|elementos\ eliminados|correo\ no\ deseado
    |cestino|posta\ (eliminata|indesiderata)
    |lixeira|itens\ (excluídos|eliminados)|lixo\ eletr[ôó]nico
    |prullenbak|verwijderde\ items|ongewenste\ e-mail
    |papperskorg(en)?|borttaget|skräppost|kosz|elementy\ usunięte|wiadomości-śmieci
    |корзина|удал[её]нные|спам|нежелательная\ почта
    |ゴミ箱|削除済みアイテム|迷惑メール|已删除邮件|垃圾邮件|휴지통|스팸함""",
    re.VERBOSE,
)


def is_label(label: str) -> bool:
    return bool(_NAME.fullmatch(unicodedata.normalize("NFC", label).lower()))


def has_its_name(path: str) -> bool:
    """Dots part the levels of a Maildir, as in `.INBOX.Trash.2025`."""
    return any(map(is_label, path.rpartition("/")[2].split(".")))


def is_mailbox(path: str, head: Callable[[], bytes]) -> bool:
    """Whether a file is an mbox of such mail. `head` gives its first bytes."""
    name = path.lower().removesuffix(".gz")
    return has_its_name(path) and bool(MAILBOX.fullmatch(kinds.named(name, head())))


def is_folder(path: str, listing: Callable[[], Collection[str]]) -> bool:
    """Whether a folder is one of such mail. In its `listing`, a subfolder ends in a slash."""
    if not has_its_name(path):
        return False
    names = [name for name in listing() if not name.startswith(".")]
    mail = sum(formats.is_mail(name) or bool(MAILBOX.fullmatch(name)) for name in names)
    # Thunderbird keeps a mailbox's subfolders in NAME.sbd, and Apple Mail all of it in NAME.mbox.
    return "cur/" in names or path.endswith((".sbd", ".mbox")) or 2 * mail > len(names)
