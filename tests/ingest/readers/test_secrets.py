"""Stores of secrets stay out, and what only speaks of secrets goes in. All values are made up."""

import base64
import csv
import gzip
import io
import json
import textwrap
from email.message import EmailMessage
from html import escape

import files
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ragsql.ingest.readers import Skipped, secrets
from ragsql.ingest.readers.choice import Choice
from ragsql.ingest.readers.document import Document, RecordFields
from ragsql.ingest.readers.reading import Reading

PASSWORD = "made up words"
TOKEN = "madeUp" + "0Token" * 4
HEADERS = {
    "Chrome": "name,url,username,password,note",
    "Firefox": "url,username,password,httpRealm,formActionOrigin,guid,timeCreated",
    "Safari": "Title,URL,Username,Password,Notes,OTPAuth",
    "Bitwarden": "folder,favorite,type,name,notes,login_uri,login_username,login_password",
    "1Password": "Title,Url,Username,Password,OTPAuth,Favorite,Archived,Tags,Notes",
    "LastPass": "url,username,password,totp,extra,name,grouping,fav",
    "KeePass": "Account,Login Name,Password,Web Site,Comments",
    "Dashlane": "username,username2,username3,title,password,note,url,category,otpSecret",
    "AWS user": "User name,Password,Console sign-in URL",
    "AWS keys": "Access key ID,Secret access key",
    "German": "Titel,Benutzername,Kennwort",
}
LOGIN = {"username": "ada", "password": PASSWORD}
STORES = {
    "Bitwarden": json.dumps({"encrypted": False, "items": [{"name": "Shop", "login": LOGIN}]}),
    "Dashlane": json.dumps({"AUTHENTIFIANT": [{"login": "ada", "password": PASSWORD}]}, indent=1),
    "edited JSON": f"// Mine\n[{json.dumps(LOGIN)},\n]",
    "JSON Lines": f"{json.dumps(LOGIN)}\n" * 2,
    "JSON Lines, cut off": f"{json.dumps(LOGIN)}\n{json.dumps(LOGIN)[:9]}",
    "1Password": json.dumps({"loginFields": [{"value": PASSWORD, "designation": "password"}]}),
    "KeePass": "<KeePassFile>\n<Entry><Key>Password</Key><Value>x</Value></Entry>\n</KeePassFile>",
    "KeePass 1": "<pwlist><pwentry>\n<password>madeup1</password>\n</pwentry></pwlist>",
    "OAuth": json.dumps({"refresh_token": TOKEN, "scopes": ["mail"]}),
    "Azure": json.dumps({"appId": "1", "clientSecret": TOKEN}, indent=2),
    "docker": json.dumps({"auths": {"a.test": {"auth": base64.b64encode(b"a:b").decode()}}}),
    "AWS": f"[default]\naws_access_key_id = MADEUP\naws_secret_access_key = {TOKEN}\n",
    "kubeconfig": "apiVersion: v1\nkind: Config\nclusters:\n- name: a\nusers:\n- name: b\n",
    "Secret": "kind: Pod\n---\napiVersion: v1\nkind: Secret\nstringData:\n  a: made up\n",
    "Secret with text": "apiVersion: v1\nkind: Secret\ndata:\n  a: |\n" + "    made up\n" * 9,
    "service account": json.dumps({"type": "service_account", "private_key": "made up"}),
    "notes before logins": "name,password\n" + "note,\n" * 99 + "shop,pw\n",
    "Secret as JSON": json.dumps({"kind": "Secret", "data": {"a": "bWFkZQ=="}}),
    "Terraform": json.dumps({"version": 4, "terraform_version": "1.9.0", "lineage": "a-b"}),
    "tfvars": 'region = "north"\ndb_password = "madeup1"\n',
    "TOML": f'[service]\napi_key = "{TOKEN}"\n',
    "netrc": "# Mine\nmachine a.test\n  login ada\n  password madeup\n",
    "pgpass": "db.test:5432:*:ada:madeup\n",
    "npmrc": f"//a.test/:_authToken={TOKEN}\n",
    "env": "# For the shop\nDEBUG=1\nexport DB_PASSWORD='madeup'\n",
    "env with an address": "DATABASE_URL=postgresql://ada:madeup@db.test/shop\n",
}
SAMPLE = f"Set it like this, with a key of your own:\n\n    api_key = {TOKEN}\n\nThen start it.\n"
DOCUMENTS = {
    "secrets.rst": f"Secrets\n=======\n\n{SAMPLE}",
    "manual.txt": SAMPLE,
    "secrets.py": f'API_KEY = "{TOKEN}"\n',
    "token.py": "user, password = pair\nada, made_up = pair\n",
    "credentials.html": f"<pre>\n{STORES['AWS']}</pre>",
    "passwords.md": f"# Exports\n\n```\n{HEADERS['Chrome']}\na,b,c,madeup,e\n```\n",
    "import.txt": "It reads:\nuser,password\nada,madeup\n" + "Say more about it.\n" * 4,
    "options.md": "| Option | Meaning |\n|---|---|\n| user | Who |\n| password | Theirs |\n",
    "options.csv": "name,type,meaning\nuser,text,Who\npassword,text,The user's password\n",
    "audit.csv": "user,has password,password changed\nada,true,2026-01-31\nbob,no,\n",
    "blank.csv": HEADERS["Chrome"],
    "masked.csv": "user,password\nada,********\n",
    "tokenizer.json": json.dumps(
        {"eos_token": "<|end_of_text_0|>", "vocab": {"password": 123456, "user": 2, "lineage": 3}}
    ),
    "de.json": json.dumps({"username": "Benutzername", "password": "Passwort"}),
    "schema.json": json.dumps([{"username": "string", "password": "string"}]),
    "page.json": json.dumps({"next_page_token": TOKEN}),
    ".env.example": STORES["env"],
    "config.sample.toml": STORES["TOML"],
    "compose.yaml": "db:\n  password: ${DB_PASSWORD_1}\n  api_key: your-key-0123456789\n",
    "Makefile": "SORT_KEY=name\nBYPASS=cache\nUSE_TOKEN=1\nURL=db://user:password@db.test\n",
    "cluster.txt": f"A Secret looks like this one.\n\n{STORES['Secret']}",
    "gateway.yaml": "refs:\n- kind: Secret\n  name: a\n---\nkind: ConfigMap\ndata:\n  a: b\n",
}
STORE_NAMES = (
    "Passwords.csv credentials.csv credentials.json secrets.toml token.json kubeconfig id_ed25519"
    " a.tfstate a.auto.tfvars prod.env .env .env.production .netrc .pgpass .npmrc a.kdbx a.1pux"
)


def outcomes(name, content, fields=None, **patterns):
    """For each place in a file, "read" or why not."""
    choice = Choice(**patterns)
    if reason := choice.objection(name):
        return {"": reason}
    data = content.encode() if isinstance(content, str) else content
    found = dict(Reading(choice, fields).found(name, data))
    assert all(isinstance(one, Document | Skipped) for one in found.values()), found
    return {at: "read" if isinstance(one, Document) else one.message for at, one in found.items()}


def mail(body, attachments={}, subtype="plain"):  # noqa: B006
    message = EmailMessage()
    message["Subject"] = "As promised"
    message.set_content(body, subtype)
    for name, text in attachments.items():
        message.add_attachment(text.encode(), "application", "octet-stream", filename=name)
    return message.as_bytes()


def key(lines):
    first, *_, last = files.PRIVATE_KEY.splitlines()
    body = base64.b64encode(b"This key is made up. " * 99).decode()[: 64 * lines]
    return [first, *textwrap.wrap(body, 64), last]


@st.composite
def exports(draw):
    header = draw(st.sampled_from(list(HEADERS.values())))
    header = draw(st.sampled_from([str, str.upper, str.title]))(header).split(",")
    password = draw(st.text("aZ9 ,;\"'$é", min_size=1)) + PASSWORD
    row = [password if "ass" in name.lower() or "ecret" in name else "made up" for name in header]
    title = draw(st.sampled_from([[], [["My logins"], []], [["Exported", "on Monday"]]]))
    return [*title, header, *[row] * draw(st.integers(1, 3))]


@given(
    exports(),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["a.csv", "a.TSV", "a.txt", "a", "a.csv.bak", "a.csv.gz"]),
    st.sampled_from([None, RecordFields()]),
)
def test_an_export_is_skipped_however_it_is_saved(
    rows, separator, quoting, ending, encoding, name, fields
):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(rows)
    data = text.getvalue().encode(encoding)
    data = gzip.compress(data) if name.endswith(".gz") else data
    assert outcomes(name, data, fields) == {"": "password list"}


@settings(max_examples=25)
@given(exports())
def test_an_export_is_skipped_as_any_sheet_of_a_workbook(rows):
    workbook = files.xlsx({"Pets": [["kind"], ["cat"]], "More": rows})
    assert outcomes("a.xlsx", workbook) == {"": "password list"}


@pytest.mark.parametrize("name", ["a", "a.txt", "a.json", "a.yaml.old"])
@pytest.mark.parametrize("kind", STORES)
def test_a_store_is_skipped_under_any_name(kind, name):
    assert outcomes(name, STORES[kind])[""] in ("password list", "credentials")


@given(
    st.sampled_from(STORE_NAMES.split()),
    st.sampled_from(["", " copy", " copy 2", " - Copy", " (1)"]),
    st.lists(st.sampled_from([".gz", ".bak", ".OLD", ".backup", ".1", ".2026-01-31"]), max_size=2),
    st.sampled_from(["", "~", " copy", " (1)"]),
)
def test_a_copy_of_a_store_is_known_by_its_name(name, mark, suffixes, end):
    stem, dot, suffix = name.rpartition(".")
    copy = f"{stem}{mark}{dot}{suffix}" if stem else name + mark
    assert secrets.by_name(f"folder/{copy}{''.join(suffixes)}{end}") == "key file"


@pytest.mark.parametrize("name", DOCUMENTS)
def test_what_only_speaks_of_secrets_goes_in(name):
    assert outcomes(name, DOCUMENTS[name]) == {"": "read"}


CARRIERS = {
    "plain.eml": lambda lines: mail("Here:\n" + "\n".join(lines)),
    "quoted.eml": lambda lines: mail("".join(f"> {line}\n" for line in lines)),
    "json.eml": lambda lines: mail(
        json.dumps({"private_key": "\n".join(lines)}, ensure_ascii=False)
    ),
    "html.eml": lambda lines: mail("<br>".join(lines), subtype="html"),
    "a.html": lambda lines: "".join(f"<div>{line}</div>" for line in lines),
    "a.docx": lambda lines: files.docx("Here:", *lines),
    "a.pdf": lambda lines: files.pdf("\n".join(lines[:20]), "\n".join(["", *lines[20:]]) or "End"),
    "a.ipynb": lambda lines: files.notebook("Here:", "show()", "\n".join(lines)),
}


@pytest.mark.parametrize("name", CARRIERS)
def test_a_whole_key_is_found_in_any_format_and_a_shortened_one_is_not(name):
    for length in (1, 5, 26):
        assert outcomes(name, CARRIERS[name](key(length))) == {"": "private key"}
    first, one, two, last = key(2)
    for gap in ("...", "…"):
        assert outcomes(name, CARRIERS[name]([first, one, gap, two, last])) == {"": "read"}


def as_markdown(prose, rows):
    head, *rest = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([*prose, "", head, "|---" * len(rows[0]) + "|", *rest])


def as_page(prose, rows):
    cells = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    return f"<p>{' '.join(prose)}</p><table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"


def as_word(prose, rows):
    cell = "<w:tc><w:p><w:r><w:t>{}</w:t></w:r></w:p></w:tc>"
    table = "".join(f"<w:tr>{''.join(map(cell.format, map(escape, row)))}</w:tr>" for row in rows)
    return files.rezipped(files.docx(*prose), {"</w:body>": f"<w:tbl>{table}</w:tbl></w:body>"})


def as_pdf(prose, rows):
    lines = [(72, 740 - 14 * n, 11, line) for n, line in enumerate(prose)]
    cells = [
        (72 + 150 * x, 400 - 18 * y, 11, cell)
        for y, row in enumerate(rows)
        for x, cell in enumerate(row)
    ]
    return files.pdf(lines + cells)


WITH_TABLES = {"a.md": as_markdown, "a.html": as_page, "a.docx": as_word, "a.pdf": as_pdf}
MANUAL = [f"Step {n} is to open the page of settings, and to read all of it." for n in range(20)]
CHOSEN = ["Summer2024!", "k9#Vt2qLx", "otter-river-42", "xKwPzRtq", "rex1987", "48151623"]


def logins(passwords, head=("Site", "Username", "Password")):
    return [head, *((f"Shop {n}", f"ada{n}", password) for n, password in enumerate(passwords))]


@pytest.mark.parametrize("name", WITH_TABLES)
@settings(max_examples=10)
@given(
    st.lists(st.sampled_from(CHOSEN), min_size=3, unique=True),
    st.sampled_from([["My logins"], MANUAL]),
    st.sampled_from([("System", "Login", "PASSWORD"), ("Dienst", "Benutzername", "Kennwort")]),
)
def test_a_document_with_a_table_of_logins_is_skipped(name, passwords, prose, head):
    content = WITH_TABLES[name](prose, logins(passwords, head))
    assert outcomes(name, content) == {"": "password list"}
    assert outcomes(name, content, include=[name]) == {"": "read"}


@pytest.mark.parametrize("name", WITH_TABLES)
def test_a_short_table_of_logins_counts_only_if_it_is_most_of_its_document(name):
    rows = logins([*CHOSEN[:2], "none"])
    assert outcomes(name, WITH_TABLES[name](["My logins"], rows)) == {"": "password list"}
    assert outcomes(name, WITH_TABLES[name](MANUAL, rows)) == {"": "read"}


@pytest.mark.parametrize("name", WITH_TABLES)
@pytest.mark.parametrize(
    "column",
    [
        ["admin123", "Passw0rd!", "demo2024", "changeme1", "12345678", "ada5-2024", "s3cret!"],
        ["Seller@123", "Buyer@123", "ops1234", "Shop@home1", "Shop@home2", "Shop@home3"],
        ["********", "In the vault", "Required", "${DB_KEY}", "op://shop/db", "SHOP_DB_PW"],
        ["2026-01-31", "31.01.2026", "1/31/2026", "bob@shop.test", "Self-service", "1Password"],
    ],
    ids=["samples", "roles", "placeholders", "remarks"],
)
def test_a_table_of_sample_logins_goes_in(name, column):
    assert outcomes(name, WITH_TABLES[name](["To try it"], logins(column))) == {"": "read"}


def test_logins_under_a_heading_that_calls_them_samples_go_in():
    for heading, outcome in {"Demo accounts": "read", "Latest accounts": "password list"}.items():
        assert outcomes("a.md", as_markdown([f"# {heading}"], logins(CHOSEN))) == {"": outcome}


INSIDE = {"id.key": "made up", "logins [1].txt": STORES["netrc"], "*.env": "A=1", "a.md": "Text."}


@pytest.mark.parametrize(
    ("include", "let_in"),
    [
        ([], []),
        (["*", "id.*", "*.txt", "*.env", "id.ke[y]"], []),
        (["*", "elsewhere/id.key"], []),
        (["*", "box.zip", "box.eml"], []),
        (["*", "id.key"], ["id.key"]),
        (["*", "box.*/id.key", r"logins \[1\].txt"], ["id.key", "logins [1].txt"]),
    ],
)
@pytest.mark.parametrize("name", ["box.zip", "box.eml"])
def test_only_its_exact_name_lets_in_a_member_or_an_attachment(name, include, let_in):
    content = files.archive(INSIDE) if name == "box.zip" else mail("Here.", INSIDE)
    found = outcomes(name, content, include=include)
    skipped = {place[1:] for place, outcome in found.items() if outcome in secrets.REASONS}
    assert skipped == INSIDE.keys() - {"a.md", *let_in}


def test_its_exact_name_lets_in_a_file_of_any_format():
    for name, content in {"token.json": STORES["OAuth"], "a.docx": files.docx(*key(2))}.items():
        assert outcomes(name, content, include=[name]) == {"": "read"}
        assert outcomes(name, content, include=["*"])[""] in secrets.REASONS


@pytest.mark.parametrize(
    "table",
    [
        "Name,Score,Pass\nBob,55,Fail",
        "Test name,Pass,Fail\nlogin,12,3",
        "User,Has password\nbob,Enabled",
    ],
)
def test_a_grade_or_a_yes_is_no_password(table):
    assert secrets.by_content("a.csv", table) is None
    assert secrets.by_content("a.csv", "Name,Pass\nbob,k7Tq9x2m") == "password list"
