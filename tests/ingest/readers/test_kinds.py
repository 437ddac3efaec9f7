"""A file is read as what it is, whatever its name says, or else is reported."""

import gzip
import io
import plistlib
import struct
import tarfile
import zipfile
import zlib
from dataclasses import replace
from email.message import EmailMessage

import files
import outlook
import pytest

from ragsql.ingest.readers.choice import Choice
from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.reading import Reading

PAGE = "<!DOCTYPE html><title>Menu</title><nav>Home</nav><p>The café serves breakfast.</p>"
MAIL = b"From: a@example.org\nMIME-Version: 1.0\nContent-Transfer-Encoding: base64\n\nT3R0ZXJz\n"


def saved(*pages, charset="utf-8"):
    message = EmailMessage()
    message["From"], message["Subject"] = "<Saved by Blink>", "Saved"
    message.make_related()
    for page in pages:
        message.add_related(page, subtype="html", charset=charset, cte="quoted-printable")
    message.add_related("p { color: red }", subtype="css")
    return message.as_bytes()


def tar(parts, encoding="utf-8"):
    buffer = io.BytesIO()
    with tarfile.open(None, "w", buffer, format=tarfile.GNU_FORMAT, encoding=encoding) as packed:
        for name, content in parts.items():
            (info := tarfile.TarInfo(name)).size = len(content)
            packed.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def read(name, data):
    return dict(Reading(Choice()).found(name, data))


SAMPLES = {
    "pdf": files.pdf("Otters swim."),
    "docx": files.docx("Otters swim."),
    "doc": outlook.word("Otters swim.\r"),
    "pptx": files.pptx({"Otters": "They swim."}),
    "xlsx": files.xlsx({"S": [["kind", "legs"], ["otter", "4"]]}),
    "epub": files.epub("Otters", "<p>They swim.</p>"),
    "rtf": rb"{\rtf1 Otters swim.}",
    "html": PAGE.encode(),
    "mhtml": saved(PAGE),
    "eml": MAIL,
    "msg": outlook.message("Otters", "They swim.", "To: a@example.org\r\n", ("a.txt", b"A.")),
    "mbox": b"From \n" + MAIL + b"\nFrom \nSubject: Two\n\nHerons.\n",
    "tar": tar({"a.md": b"Otters swim."}),
}


@pytest.mark.parametrize("name", ["a", "a 1.2", "a.txt", "a.doc", "a.xls", "a.gz"])
@pytest.mark.parametrize("kind", SAMPLES)
def test_a_file_gives_the_same_under_a_missing_or_wrong_suffix(kind, name):
    def texts(found):
        return {at: (one.title, one.sections) for at, one in found.items()}

    data = SAMPLES[kind]
    found = read(name, gzip.compress(data) if name.endswith(".gz") else data)
    assert texts(found) == texts(read(f"a.{kind}", data)) != {}


@pytest.mark.parametrize(
    ("name", "kind"), [("a", "pdf"), ("a.zip", "docx"), ("a.dotx", "docx"), ("a.md", "pdf")]
)
def test_its_format_is_what_it_is(name, kind):
    assert read(name, SAMPLES[kind])[""].metadata["format"] == kind


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("memo.txt", "From: Ann\nTo: Bob\nSubject: Otters\n\nThey swim."),
        ("notes", "From Monday at 10:30\nRoom: 4"),
        ("fix.patch", "From 1a2b Mon Sep 17 00:00:00 2001\nFrom: a@example.org\n\n+x = 1"),
        ("page.jinja", "<!DOCTYPE html><script>{{ code }}</script>"),
        ("format.md", MAIL.decode().strip()),
    ],
)
def test_text_that_only_resembles_a_format_stays_as_it_is(name, text):
    assert [section.text for section in read(name, text.encode())[""].sections] == [text]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.eml", bytes(range(256)), "has no headers"),
        ("a.mhtml", MAIL, "no web page"),
        ("a.webarchive", b"Only words", "not a web archive"),
        ("a.emlx", b"Only words", "not a message"),
        ("a.pdf", b"Only words", "not a PDF"),
        *((f"a.{end}", PAGE.encode(), "a web page") for end in ("pdf", "csv", "json", "xlsx")),
        ("a.xls", b'<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"/>', "2003"),
        ("a.xls", b"Only words", "not in the format"),
        ("a.kmz", files.archive({"doc.kml": "<kml/>"}), "binary"),
    ],
)
def test_what_is_not_understood_is_reported(name, data, cause):
    assert cause in str(read(name, data)[""])


@pytest.mark.parametrize("charset", ["utf-8", "cp1252"])
def test_a_saved_page_is_the_page_with_its_frames_apart(charset):
    def resource(page):
        found = {"WebResourceData": page.encode(charset), "WebResourceMIMEType": "text/html"}
        return {"WebMainResource": found | {"WebResourceTextEncodingName": charset}}

    page, frame = read("a.html", PAGE.encode())[""], "<p>Buy now.</p>"
    framed = replace(page.sections[0], text="Buy now.", headings=("Frame",))
    safari = resource(PAGE) | {"WebSubframeArchives": [resource(frame)]}
    expected = {"": Document([*page.sections, framed], "Menu")}
    assert read("a.MHT", saved(PAGE, frame, charset=charset)) == expected
    assert read("a.webarchive", plistlib.dumps(safari, fmt=plistlib.FMT_BINARY)) == expected


def test_a_message_of_apple_mail_is_read_without_the_notes_after_it():
    assert read("1.emlx", b"%d  \n%s<plist/>" % (len(MAIL), MAIL)) == read("a.eml", MAIL)


def zipped(names, encoding, says_so=False):
    class Info(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode(encoding), self.flag_bits

    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as packed:
        for info in map(Info, names):
            if says_so:
                field = struct.pack("<BI", 1, zlib.crc32(info.filename.encode(encoding)))
                field += info.filename.encode()
                info.extra = struct.pack("<HH", 0x7075, len(field)) + field
            packed.writestr(info, "Text.")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp932", ["議事録/予定表.txt", "資料/機能.txt", "一覧表"]),
        ("gbk", ["会议记录/年度报告.txt"]),
        ("cp950", ["會議記錄/成功.txt", "年度報告.txt"]),
        ("cp949", ["회의록/보고서.txt"]),
        ("cp866", ["Документы/Договор аренды.txt"]),
        ("cp1251", ["Документы/Договор аренды.txt"]),
        ("cp850", ["Übersicht März.txt", "Größe.txt"]),
        ("cp850", ["año.txt"]),
        ("cp1252", ["Résumé de l'été.txt"]),
        ("utf-8", ["Résumé/予定表.txt"]),
    ],
)
def test_an_archives_names_are_read_in_their_code_page(encoding, names):
    expected = [f"/{name}" for name in names]
    assert list(read("a.zip", zipped(names, encoding))) == expected
    assert list(read("a.tar", tar(dict.fromkeys(names, b"Text."), encoding))) == expected


def test_a_name_that_an_archive_also_has_in_unicode_needs_no_guess():
    assert list(read("a.zip", zipped(["ο.txt"], "cp737", says_so=True))) == ["/ο.txt"]


@pytest.mark.parametrize(("encoding", "letters"), [("cp932", "ソ十表能"), ("cp950", "功許蓋")])
def test_no_file_is_dropped_for_a_name_too_short_to_tell_its_code_page(encoding, letters):
    for name in (f"{letter}{suffix}" for letter in letters for suffix in (".txt", "")):
        [found] = read("a.zip", zipped([name], encoding)).values()
        assert found.sections[0].text == "Text."


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("separator", "format"), [("\t", "tsv"), (";", "csv"), (",", "csv")])
def test_separated_text_that_is_named_as_a_workbook_is_a_table(separator, format, encoding):
    text = "Statement\r\nshop,paid\r\nCafé,9\r\n".replace(",", separator)
    document = read("a.xls", text.encode(encoding))[""]
    assert [*document.tables[0].values()] == [{"shop": "Café", "paid": 9}]
    assert document.metadata["format"] == format


@pytest.mark.parametrize(
    ("plain", "page"),
    [
        ("View this mail in your browser.", "<h1>Thanks</h1>One kettle"),
        ("Your kettle ships today", "Your <b>kettle</b> ships today"),
        ("One kettle is on its way to you, as you asked", "Hello"),
        ("水壶已经\n发货了", "水壶已经发货了"),
    ],
)
def test_a_mail_in_two_versions_has_its_words_once(plain, page):
    (mail := EmailMessage()).set_content(plain)
    mail.add_alternative(page, subtype="html")
    text = " ".join(section.text for section in read("a.eml", mail.as_bytes())[""].sections)
    assert text.count("kettle") + text.count("水壶") == 1


@pytest.mark.parametrize(
    ("name", "encoding", "declared"),
    [
        *((name, "latin-1", "") for name in ("René", "Jürgen", "Åsa")),
        ("Ян", "koi8-r", "; charset=koi8-r"),
        ("Иван Петрович Сидоров", "cp1251", ""),
    ],
)
def test_a_header_in_an_old_encoding_keeps_its_letters(name, encoding, declared):
    mail = f"From: {name} <r@example.org>\nContent-Type: text/plain{declared}\n\nHello"
    assert name in read("a.eml", mail.encode(encoding))[""].sections[0].text
