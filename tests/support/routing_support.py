"""A folder whose making is known, and a model that only fills in forms."""

import random
import re
from datetime import date, timedelta
from decimal import Decimal

from chat_support import Scripted
from files import write

DRAW = random.Random(7)
YEAR = date.today().year - 1
SHOPS = ["Greenleaf Market", "Corner Fuel", "Book Nook"]
ROWS = [
    (date(YEAR, 1, 1) + timedelta(DRAW.randrange(365)), DRAW.choice(SHOPS), Decimal(cents) / 100)
    for cents in DRAW.sample(range(101, 9999, 2), 150)
]
INVOICES = {
    f"invoices/inv-{n}.txt": total for n, total in enumerate(DRAW.sample(range(90, 990), 14))
}
MAILS = [(DRAW.choice(["Anna Berg", "Harbour Bank"]), month) for month in [*range(1, 13), 5, 5, 5]]


def mail(number, sender, month):
    to = "Anna Berg" if sender != "Anna Berg" else "Jo Lund"
    sent = f"{date(YEAR, month, number + 1):%d %b %Y} 09:00 +0000"
    head = f"From: {sender} <{sender[0]}@example.org>\nTo: {to} <b@example.org>\nDate: {sent}"
    return f"{head}\nSubject: Topic {number}\n\nA few lines about matter number {number}."


def with_household(rag, folder):
    files = {
        "house/wifi.md": "The wifi password is otter.",
        f"diary/{YEAR}-02-11.md": "I decided to sell the boat.",
        f"diary/{YEAR}-03-05.md": "We will go with the green tiles after all.",
        f"diary/{YEAR}-04-20.md": "I decided to learn Dutch.",
    }
    files |= {uri: f"Invoice\n3 hours at 30\nTotal due: ${n}" for uri, n in INVOICES.items()}
    files |= {f"inbox/{n}.eml": mail(n, *sent) for n, sent in enumerate(MAILS)}
    for half in (0, 1):
        rows = [",".join(map(str, row)) for row in ROWS if (row[0].month > 6) == half]
        files[f"bank/card-{half}.csv"] = "\n".join(["Day,Shop,Paid", *rows])
    write(folder, files)
    rag.ingest(folder, uri_prefix="")
    return rag


def asked(rag, question, wish=None, *written, reply="Done."):
    """The answer, with the forms filled in as given, and each document's last figure picked."""
    left = list(written)

    def filling(prompt, schema):
        if "sql" in schema["properties"]:
            return {"sql": left.pop(0) if left[1:] else left[0]} if left else "None."
        if "wants" in schema["properties"]:
            return wish or {"wants": "fact", "of": []}
        return {"figure": re.findall(r"due: \$(\d+)", prompt[-1].content)[-1]}

    return rag.agent(model=Scripted(reply, forms=filling)).ask(question)


def shown(answer):
    return [source.uri for _, result in answer.steps for source in result.sources]
