"""Mail as programs keep it: in mailboxes, in Maildirs, and as Outlook saves it."""

import gzip
import mailbox
import shutil
from email.message import EmailMessage
from pathlib import Path

import files
import outlook
import pytest
from files import write
from hypothesis import given, settings
from hypothesis import strategies as st

from ragsql import Problem
from ragsql.ingest.readers import formats, limits
from ragsql.ingest.readers.choice import Choice
from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.reading import Reading

SEPARATORS = [
    *("From ", "From - Tue Mar 04 10:00:00 2025", "From MAILER-DAEMON"),
    "From 1826@xxx Tue Mar 04 10:00:00 +0000 2025",
    "From zoe at example.org  Tue Mar  4 10:00:00 2025",
]
LINES = [
    *("Otters swim.", "From here on, café.", "From Monday at 10:30", "From ", "Room: 4", ""),
    *("X-Mozilla-Status: 0009 is a header", "A long line of words " * 6 + "ends."),
]


def mail(id, body="Text.", cte="8bit", **headers):
    message = EmailMessage()
    message["From"], message["Subject"], message["Message-ID"] = "zoe@example.org", id, f"<{id}>"
    for name, value in headers.items():
        message[name.replace("_", "-")] = value
    message.set_content(body, cte=cte)
    return message


def box(*messages):
    return b"".join(b"From \n" + message.as_bytes() + b"\n" for message in messages)


def read(name, data):
    return dict(Reading(Choice()).found(name, data))


def text(document):
    return "\n".join(section.text for section in document.sections)


def reasons(report):
    return {Path(problem.uri).name: problem.reason for problem in report.skipped}


@pytest.fixture
def parsed(monkeypatch):
    names, read = [], formats.read_bytes
    monkeypatch.setattr(formats, "read_bytes", lambda *given: names.append(1) or read(*given))
    return names


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from(LINES), max_size=5), min_size=2, max_size=4),
    st.sampled_from(SEPARATORS),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.sampled_from(["8bit", "quoted-printable", "base64"]),
    st.sampled_from(["INBOX", "a.mbox", "example.com", "2025-March.txt", "all.eml"]),
    st.sampled_from([b"", b"\xef\xbb\xbf"]),
)
def test_a_mailbox_gives_each_message_whole(
    tmp_path_factory, bodies, separator, ending, cte, name, mark
):
    written = mailbox.mbox(path := tmp_path_factory.mktemp("box") / "box")
    for number, lines in enumerate(bodies):
        written.add(
            f"{separator}\n".encode() + mail(f"m{number}", "\n".join(lines), cte).as_bytes()
        )
    written.close()
    found = read(name, mark + path.read_bytes().replace(b"\n", ending))
    assert {place: text(one).partition("Subject: ")[2].split() for place, one in found.items()} == {
        f"#m{number}": [f"m{number}", *" ".join(lines).split()]
        for number, lines in enumerate(bodies)
    }


def test_a_line_that_only_starts_like_a_separator_cuts_no_message():
    body = "From Monday at 10:30\nRoom: 4\n\nFrom \nme to you\n\nFrom the archive:\nSubject: Old"
    [one] = read("INBOX", box(mail("a", body))).values()
    assert text(one).endswith(body)


@pytest.mark.parametrize("name", ["INBOX", "a.mbox"])
def test_a_mailbox_that_an_editor_saved_as_utf_16_gives_the_same(name):
    data = box(mail("a", "Café."), mail("b"))
    assert read(name, data.decode().encode("utf-16")) == read(name, data)


def test_a_damaged_message_is_reported_and_not_joined_to_the_one_before():
    found = read("INBOX", box(mail("a")) + f"{SEPARATORS[1]}\nhalf a line\n".encode())
    assert text(found.pop("#a")).endswith("Text.")
    assert ["has no headers" in str(error) for error in found.values()] == [True]


def test_thunderbirds_folders_are_read_without_its_indexes_and_deleted_mail(rag, folder, stored):
    def inbox(status):
        gone = mail("c", X_Mozilla_Status="0001", X_Mozilla_Status2="00200000")
        nameless = f"From \nX-Mozilla-Status: 000{status % 8}\nSubject: No id\n\nText.\n".encode()
        return box(mail("a"), mail("b", X_Mozilla_Status=f"000{status}"), gone) + nameless

    index = '// <!-- <mdb:mork:z v="1.4"/> -->\n< <(a=c)> (80=Scraps of old mail)>'
    write(folder, {"Inbox": inbox(0), "Inbox.msf": index, "Inbox.sbd/Bills": box(mail("d"))})
    report = rag.ingest(write(folder, {"Trash": "", "msgFilterRules.dat": 'version="9"'}))
    assert (report.added, report.failed) == (4, [])
    assert set(reasons(report).values()) == {"mail index", "deleted mail", "empty"}
    assert stored()["Inbox.sbd/Bills#d"]["format"] == "mbox"
    before = stored().keys()
    report = rag.ingest(write(folder, {"Inbox": inbox(9)}))
    assert (report.added, report.updated, before - stored().keys()) == (0, 0, {"Inbox#b"})


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_mailbox_with_no_suffix_may_be_large_and_only_its_new_mail_is_parsed(
    rag, folder, parsed, monkeypatch, ending
):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    messages = [mail(f"m{number}") for number in range(11)]
    rag.ingest(write(folder, {"INBOX": box(*messages[:10]).replace(b"\n", ending)}))
    assert rag.ingest(folder).unchanged == len(parsed) == 10
    report = rag.ingest(write(folder, {"INBOX": box(*messages).replace(b"\n", ending)}))
    assert (report.added, report.unchanged, len(parsed)) == (1, 10, 11)


def test_flags_that_choose_files_reach_into_a_file_whose_name_hides_what_it_is(rag, folder, stored):
    rag.ingest(write(folder, {"backup": files.archive({"a.md": "A.", "b.md": "B."})}))
    assert rag.ingest(folder, exclude="b.md").deleted == 1
    assert list(stored()) == ["backup/a.md"]


def test_a_message_in_a_maildir_is_the_same_document_whatever_its_flags(rag, folder, parsed):
    def ids():
        return {d["title"]: (d["uri"], d["id"]) for d in rag.documents.list()}

    inbox = mailbox.Maildir(folder / "Mail")
    folders = {"a": inbox, "b": inbox.add_folder("Sent"), "c": inbox.add_folder("Work.2025")}
    keys = {id: place.add(mail(id, "Otters swim.", "base64")) for id, place in folders.items()}
    clutter = ["dovecot-uidlist", "subscriptions", "tmp/1700000000.M1P2.host", ".git/config"]
    report = rag.ingest(write(folder / "Mail", dict.fromkeys(clutter, "Text.")))
    assert (report.added, report.failed) == (3, [])
    assert rag.find("otters", mode="keyword", facets=["format"])["facets"] == {"format": {"eml": 3}}
    before = ids()

    for subdir, flags in (("cur", ""), ("cur", "S"), ("cur", "FRS"), ("new", "")):
        for id, place in folders.items():
            (message := place[keys[id]]).set_subdir(subdir)
            message.set_flags(flags)
            place[keys[id]] = message
        report = rag.ingest(folder / "Mail")
        assert (report.unchanged, report.moved, len(parsed), ids()) == (3, 0, 3, before)
        links = [hit["link"] for hit in rag.find("otters", mode="keyword")["hits"]]
        assert len(links) == 3 and all(f"/{subdir}/" in link for link in links)

    rag.documents.delete(before["a"][0])
    for id, name in (("a", "cur/{}:2,S"), ("b", "cur/{}:2,ST"), ("c", "../.Sent/cur/{}:2,S")):
        [path] = folder.rglob(f"{keys[id]}*")
        path.rename(path.parent.parent / name.format(keys[id]))
    rag.ingest(folder / "Mail")
    assert ids() == {"c": (f"{folder}/Mail/.Sent/cur/{keys['c']}", before["c"][1])}


def test_a_maildir_in_an_archive_is_read_as_on_a_disk(rag, folder, stored):
    inbox = mailbox.Maildir(folder / "Mail")
    inbox.add(mail("a"))
    inbox.add_folder("Sent").add(mail("b"))
    mailbox.Maildir(folder / ".private").add(mail("c"))
    rag.ingest(folder)
    on_disk = stored()
    for kind in ("zip", "gztar"):
        packed = Path(shutil.make_archive(folder.parent / "backup", kind, folder))
        found = read(packed.name, packed.read_bytes())
        assert {at[1:] for at, one in found.items() if isinstance(one, Document)} == on_disk.keys()
    assert len(on_disk) == 2


def test_other_folders_named_new_and_tmp_are_no_maildir(rag, folder, stored):
    names = ["new/1700000000.25.txt", "tmp/1700000000.25.txt", "v/cur/a.txt", "v/new/a.txt"]
    rag.ingest(write(folder, dict.fromkeys(names, "Text.")))
    assert sorted(stored()) == names


def test_gmails_labels_can_be_filtered_by(rag, folder):
    bill = mail("a", X_Gmail_Labels='Sent,Ungeöffnet,"Bills, old"')
    rag.ingest(write(folder, {"all.mbox": box(bill, mail("b", X_Gmail_Labels="Inbox"))}))
    labels = {d["title"]: d["metadata"]["labels"] for d in rag.documents.list()}
    assert labels == {"a": ["Sent", "Ungeöffnet", "Bills, old"], "b": ["Inbox"]}
    assert [hit["title"] for hit in rag.find(where="labels != 'Sent'")["hits"]] == ["b"]


@pytest.mark.parametrize(
    "labels",
    ["Spam", "Opened,Trash", "Ungeöffnet,Papierkorb", "Корзина", "Some label," * 9 + "Spam"],
)
def test_what_gmail_labels_as_trash_or_spam_is_read_only_from_a_mailbox_of_that_name(labels):
    kept = mail("b", "X-Gmail-Labels: Spam", X_Gmail_Labels='Inbox,Spam reports,"Bins, trash"')
    data = box(mail("a", X_Gmail_Labels=labels), kept)
    for ending in (b"\n", b"\r\n", b"\r"):
        found = read("All mail Including Spam and Trash.mbox", data.replace(b"\n", ending))
        assert (found.pop("#b").title, [*map(str, found.values())]) == ("b", ["trash or spam"])
    assert list(read("Spam.mbox", data)) == ["#a", "#b"]


THROWN_AWAY = {
    "Maildir/.Trash": "/cur/1700000000.M1P2.host:2,S",
    "Maildir/.INBOX.Junk": "/new/1700000000.M1P2.host",
    "mbsync/[Gmail]/Spam": "/cur/1700000000.M1P2.host:2,",
    "Thunderbird/Trash": "",
    "Thunderbird/Trash.sbd": "/Bills",
    "Apple/Deleted Messages.mbox": "/mbox",
    "Outlook/Deleted Items": "/1.eml",
    "Outlook/Gelo\u0308schte Elemente.mbox": "",
    "Outlook/Junk E-mail.mbox.gz": "",
}


def test_trash_and_spam_are_read_only_if_they_are_named(rag, folder, stored):
    kept = {"Maildir/cur/1700000000.M1P2.host": mail("a").as_bytes(), "Spam talk": box(mail("a"))}
    kept |= dict.fromkeys(["trash", "spam.md", "junk/a.md", "junk/b.md", "bin/cur"], "No mail.")
    write(folder, kept | {"junk/c.eml": mail("a").as_bytes()})
    (folder / "Maildir/.INBOX.Junk/cur").mkdir(parents=True)
    for place, inner in THROWN_AWAY.items():
        data = mail("x").as_bytes() if "." in inner else box(mail("x"))
        write(folder, {place + inner: gzip.compress(data) if place.endswith(".gz") else data})
    report = rag.ingest(folder)
    assert report.skipped == [
        Problem(f"{folder}/{at}", "trash or spam") for at in sorted(THROWN_AWAY)
    ]
    assert (report.added, report.failed) == (len(kept) + 1, [])

    packed = Path(shutil.make_archive(folder.parent / "backup", "gztar", folder))
    found = read(packed.name, packed.read_bytes())
    assert {at[1:] for at, one in found.items() if isinstance(one, Document)} == stored().keys()

    assert rag.ingest([*(folder / "Thunderbird").iterdir()]).added == 0
    assert [rag.ingest(folder / place).added for place in THROWN_AWAY] == [1] * len(THROWN_AWAY)
    assert rag.ingest(folder).deleted == 0


def test_mail_that_is_thrown_away_is_deleted_under_the_guard(rag, folder, stored):
    rag.ingest(write(folder, {"Inbox": box(mail("a")), "Old": box(*map(mail, "bcdefghijklm"))}))
    (folder / "Old").rename(folder / "Trash")
    assert "--prune-all" in rag.ingest().failed[0].reason and len(stored()) == 13
    assert rag.ingest(prune_all=True).deleted == 12


def test_a_name_with_a_comma_is_not_taken_for_the_senders_address():
    data = b"From: =?utf-8?q?M=C3=BCller=2C_Ann?= <ann@example.org>\n\nText."
    assert read("a.eml", data)[""].metadata == {"sender": "ann@example.org"}


def test_a_header_in_an_unnamed_encoding_is_read():
    subject = "Отчёт о работе за прошлый год"
    assert read("a.eml", f"Subject: {subject}\n\nText.".encode("cp1251"))[""].title == subject


def test_spaces_after_a_soft_line_break_do_not_cut_a_word():
    data = b"Content-Transfer-Encoding: quoted-printable\r\n\r\nbreak= \r\nfast"
    assert text(read("a.eml", data)[""]) == "breakfast"


def test_an_encrypted_body_is_reported():
    data = b"Subject: Hi\nContent-Type: application/pkcs7-mime\n\nMIAGCSqGSIb3DQEHA6CAMIACAQAx"
    found = read("a.eml", data)
    assert (str(found["/body"]), text(found[""])) == ("encrypted mail", "Subject: Hi")


@pytest.mark.parametrize(
    ("page", "words"),
    [(950, "格式測試"), (932, "議事録①"), (936, "会议记录"), (1251, "Отчёт"), (874, "รายงาน")],
)
@pytest.mark.parametrize("tag", [0x3FFD0003, 0x3FDE0003])
def test_an_outlook_message_is_read_in_its_code_page(page, words, tag):
    raw = words.encode(f"cp{page}") + b"\0"
    tree = outlook.properties(32, {tag: page, 0x0037001E: raw, 0x1000001E: raw})
    tree["__attach_version1.0_#00000000"] = outlook.properties(
        8, {0x3707001E: raw, 0x37010102: b"A"}
    )
    one = read("a.msg", outlook.compound(tree))[""]
    assert (text(one), one.metadata["attachments"]) == (f"Subject: {words}\n\n{words}\nA", [words])


@pytest.mark.parametrize(
    ("more", "sender"),
    [
        ({0x5D01001F: "Zoe@example.org"}, "zoe@example.org"),
        ({0x5D02001F: "zoe@example.org"}, "zoe@example.org"),
        ({0x0C1F001F: "/o=Firm/cn=bob"}, "bob@example.org"),
        ({}, None),
    ],
)
def test_a_message_sent_through_exchange_has_smtp_addresses(more, sender):
    own = {0x0C1A001F: "Zoe", 0x0C1F001F: "/O=FIRM/CN=ZOE", 0x00390040: 133855560000000000}
    tree = outlook.properties(32, own | {0x10130102: b"<p>Otters swim.</p>"} | more)
    for number, name in enumerate(("ann", "bob")):
        values = {0x39FE001F: f"{name}@example.org", 0x3003001F: f"/O=FIRM/CN={name.upper()}"}
        person = outlook.properties(8, values | {0x0C150003: number + 1})
        tree[f"__recip_version1.0_#{number:08X}"] = person
    one = read("a.msg", outlook.compound(tree))[""]
    assert (one.metadata.get("sender"), one.metadata["date"][:10]) == (sender, "2025-03-04")
    assert text(one).endswith("To: <ann@example.org>\nCc: <bob@example.org>\n\nOtters swim.")
    assert "FIRM" not in text(one)


def test_a_message_attached_in_outlook_is_read():
    inner = outlook.properties(24, {0x1000001F: "Forwarded otters."})
    tree = outlook.properties(32, {0x1000001F: "See below."})
    tree["__attach_version1.0_#00000000"] = outlook.properties(
        8, {0x3001001F: "Old", 0x3701000D: inner}
    )
    sections = read("a.msg", outlook.compound(tree))[""].sections
    assert [(s.headings, s.text) for s in sections] == [
        ((), "See below."),
        (("Old",), "Forwarded otters."),
    ]
