"""Archives, mail and scans."""

import io
import tarfile
from email.message import EmailMessage

import files
import outlook
import pytest
from embedding_support import names
from files import archive, write

from ragsql.ingest.readers import formats, limits
from ragsql.ingest.readers.mail.mime import read as read_mail


def documents(rag):
    return {document["uri"]: document for document in rag.documents.list()}


def found(rag, query):
    return rag.find(query, mode="keyword")["hits"]


def tar(parts):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as packed:
        for name, content in parts.items():
            (info := tarfile.TarInfo(name)).size = len(content)
            packed.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def mail(subject, body, id=None, **attachments):
    message = EmailMessage()
    message["From"], message["To"] = "Zoë <Zoe@example.org>", "a@example.org, b@example.org"
    message["Subject"], message["Date"] = subject, "Tue, 04 Mar 2025 10:00:00 +0100"
    if id:
        message["Message-ID"] = f"<{id}>"
    message.set_content(body, cte="base64")
    for name, data in attachments.items():
        message.add_attachment(data, "application", "octet-stream", filename=name.replace("_", "."))
    return message


@pytest.mark.parametrize(("name", "pack"), [("a.zip", archive), ("a.TAR.GZ", tar)])
def test_an_archive_is_a_folder(rag, folder, name, pack):
    parts = {
        "docs/otters.md": b"Otters swim.",
        "../herons.pdf": files.pdf("Herons wade."),
        "in.zip": archive({"voles.txt": "Voles dig."}),
        "cut.docx": b"PK cut",
        "id_rsa": b"Secret.",
        ".git/config": b"Hidden.",
    }
    report = rag.ingest(write(folder, {name: pack(parts)}), uri_prefix="")
    inner = ["docs/otters.md", "herons.pdf", "in.zip/voles.txt"]
    assert list(documents(rag)) == [f"{name}/{path}" for path in inner]
    assert (names(report.failed), names(report.skipped)) == (["cut.docx"], ["id_rsa", "config"])
    assert rag.find(facets=["format"])["facets"] == {"format": {"md": 1, "pdf": 1, "txt": 1}}
    assert found(rag, "herons")[0]["link"] == (folder / name).as_uri()
    assert [path.name for path in folder.iterdir()] == [name]

    del parts["in.zip"], parts["cut.docx"]
    parts |= {"docs/otters.md": b"Otters dive.", "../herons.pdf": b"%PDF-1.4 cut"}
    report = rag.ingest(write(folder, {name: pack(parts)}), uri_prefix="")
    assert (report.updated, report.deleted, names(report.failed)) == (1, 1, ["herons.pdf"])
    assert found(rag, "wade")


def test_patterns_reach_into_an_archive(rag, folder):
    write(folder, {"a.zip": archive({"a.md": "A.", "b.txt": "B.", "old/c.md": "C."})})
    rag.ingest(folder, uri_prefix="", include="*.md", exclude="old/")
    assert list(documents(rag)) == ["a.zip/a.md"]


def test_an_archive_past_a_limit_is_refused(rag, folder):
    nested, large = (
        archive({"a.txt": "Deep."}),
        bytearray(archive({f"{n}": "A." for n in range(5)})),
    )
    for _ in range(limits.NESTING):
        nested = archive({"in.zip": nested})
    for place in (i + 24 for i in range(len(large)) if large[i : i + 4] == b"PK\x01\x02"):
        large[place : place + 4] = limits.FILE_BYTES.to_bytes(4, "little")
    write(folder, {"deep.zip": nested, "large.zip": bytes(large), "no.tar": "Text.", "ok.md": "A."})
    report = rag.ingest(folder)
    deep, too_large, damaged = (problem.reason for problem in report.failed)
    assert "nested deeper" in deep and "unpacks to more" in too_large and "damaged" in damaged
    assert report.added == 1


def test_what_failed_is_reported_again_but_not_parsed_again(rag, folder, monkeypatch):
    locked = files.pdf("Secret.", encrypted=True)
    write(folder, {"a.pdf": locked, "b.zip": archive({"a.pdf": locked, "b.md": "Text."})})
    first = rag.ingest(folder)
    with monkeypatch.context() as patch:
        patch.setattr(formats, "read_bytes", None)
        second = rag.ingest(folder)
    assert (second.failed, second.unchanged) == (first.failed, 1) and len(first.failed) == 2
    assert rag.ingest(write(folder, {"a.pdf": files.pdf("Open.")})).added == 1


def test_a_message_has_its_people_date_body_and_attachments(rag, folder):
    message = mail("Café boiler", "The plumber comes.", quote_pdf=files.pdf("A", "Thermostat."))
    message.add_attachment(mail("Old", "Forwarded otters."))
    message.add_attachment(files.picture("Logo"), "image", "png", filename="logo.png")
    report = rag.ingest(write(folder, {"a.eml": message.as_bytes()}), uri_prefix="")
    assert (report.added, report.failed, names(report.skipped)) == (1, [], ["logo.png"])
    [hit] = found(rag, "plumber")
    assert hit["title"] == "Café boiler" and "From: Zoë <Zoe@example.org>" in hit["content"]
    assert [(hit["heading"], hit["page"]) for hit in found(rag, "thermostat")] == [("quote.pdf", 2)]
    assert found(rag, "otters")
    where = "sender = 'zoe@example.org' AND recipients = 'b@example.org' AND date LIKE '%T09:00%'"
    assert rag.find(where=f"{where} AND modified < '2025-03-05'")["matches"] == 1


def test_html_is_read_if_the_plain_version_says_little(rag, folder):
    message = mail("News", "See HTML.")
    message.add_alternative("<p>Otters are back in the river this year.</p>", subtype="html")
    rag.ingest(write(folder, {"a.eml": message.as_bytes()}))
    assert found(rag, "otters")[0]["content"].endswith(
        "\n\nOtters are back in the river this year."
    )


def test_a_mailbox_gives_a_document_for_each_message(rag, folder):
    def box(*messages):
        line = b"From zoe@example.org Tue Mar  4 10:00:00 2025\n"
        return write(folder, {"a.mbox": b"".join(line + text + b"\n" for text in messages)})

    first, second = (mail(name, "Text.", f"{name}@x").as_bytes() for name in ("one", "two"))
    bare = b"Subject: Three\n\n>From here\nFrom now on, caf\xc3\xa9.\n"
    assert rag.ingest(box(first, second, bare), uri_prefix="").added == 3
    assert "a.mbox#one@x" in documents(rag)
    assert found(rag, "café")[0]["content"].endswith("\nFrom here\nFrom now on, café.")
    report = rag.ingest(box(second, bare), uri_prefix="")
    assert (report.unchanged, report.deleted) == (2, 1)


def test_an_outlook_message(rag, folder):
    headers = "From: Zoe <zoe@example.org>\r\nTo: a@example.org\r\n"
    data = outlook.message("Boiler", "The plumber comes.", headers, ("a.txt", b"Thermostat."))
    assert rag.ingest(write(folder, {"a.msg": data})).failed == []
    assert found(rag, "plumber")[0]["metadata"]["recipients"] == ["a@example.org"]
    assert found(rag, "thermostat")[0]["heading"] == "a.txt"


def test_a_scan_is_recognised_and_its_hits_say_so(rag, cli, folder):
    write(folder, {"a.pdf": files.picture("Otters swim fast", "Herons wade slowly", kind="PDF")})
    assert "probably a scan" in rag.ingest(folder, ocr="off").failed[0].reason
    assert rag.ingest(folder, ocr="auto").added == 1
    [hit] = found(rag, "herons")
    assert (hit["page"], hit["metadata"]) == (2, {"ocr_pages": [1, 2]})
    assert "(recognised by OCR)" in cli("search", "herons", "--files").stdout


def test_an_image_is_read_if_it_is_named_or_asked_for(rag, cli, folder):
    write(
        folder,
        {"a.png": files.picture("Otters swim"), "b.jpg": files.picture("Herons wade", kind="JPEG")},
    )
    assert "add --images" in cli("ingest", folder).stderr
    assert rag.ingest(folder / "a.png").added == 1
    assert rag.ingest(folder, images=True).added == 1
    assert [(hit["title"], hit["page"]) for hit in found(rag, "herons")] == [("b", None)]


def test_what_was_skipped_is_named_or_can_be_listed(cli, folder):
    write(folder, {"film.mp4": "x", "blank.png": files.picture("")})
    result = cli("ingest", folder / "film.mp4", folder / "blank.png")
    assert "film.mp4: binary" in result.stderr and "blank.png: no text" in result.stderr
    assert result.exit_code == 1
    result = cli("ingest", write(folder, {f"{n}.mp4": "x" for n in range(20)}))
    assert "--json" in result.stderr and "film" not in result.stderr and result.exit_code == 0


def test_a_hit_in_code_leads_to_the_lines_of_its_best_chunk(rag, cli, folder):
    code = "".join(f"    value = step_{n}(value)\n    value += {n}\n\n" for n in range(24))
    rag.ingest(write(folder, {"a.py": f"def run(value):\n{code}    zebra(value)\n"}))
    [hit] = found(rag, "zebra")
    first, last = hit["snippet_lines"]
    assert hit["start_line"] < first <= 74 <= last and hit["link"].endswith(
        "#L1"
    )  # Its definition.
    assert f"a.py:{first}-{last}" in cli("search", "zebra", "--files").stdout


def test_a_space_after_a_mails_encoding_does_not_leave_its_body_encoded():
    mail = b"Subject: Hi\nContent-Transfer-Encoding: base64 \n\nT3R0ZXJzIHN3aW0u \n"
    assert read_mail(mail).sections[0].text.endswith("Otters swim.")


def test_of_a_mailbox_that_has_grown_only_the_new_messages_are_parsed(rag, folder, monkeypatch):
    def box(*ids):
        line = b"From zoe@example.org Tue Mar  4 10:00:00 2025\n"
        messages = (
            line + mail(id, f"Text {n}.", id).as_bytes() + b"\n" for n, id in enumerate(ids)
        )
        return write(folder, {"a.mbox": b"".join(messages)})

    rag.ingest(box("a", "b", "a"), uri_prefix="")
    rag.documents.delete("a.mbox#b")
    parsed, read = [], formats.read_bytes
    monkeypatch.setattr(formats, "read_bytes", lambda *given: parsed.append(1) or read(*given))
    report = rag.ingest(box("a", "b", "a", "c", "a"))
    assert (len(parsed), report.added, report.unchanged, report.deleted) == (2, 2, 2, 0)
    assert [uri[7:] for uri in documents(rag)] == ["a", "a (2)", "a (3)", "c"]
    assert rag.ingest(folder, include="*").unchanged == 4  # As a whole reading has it.
    report = rag.ingest(box("x", "b", "a", "c", "a", "d"))
    assert (report.added, report.deleted) == (2, 1)
