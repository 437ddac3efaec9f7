"""A print shop in Oregon. Folders go by client, no file's name holds a day, and dates are in front
matter, a mailbox's headers or only the file's time."""

from datetime import timedelta

from cases import Items, Month, Total

from folders.making import (
    Folder,
    count,
    extreme,
    mail,
    one,
    same_month,
    sums,
    table,
    those,
    total,
)

_CLIENTS = ["Juniper Cafe", "Northgate Dental", "Alder Brewing", "Kestrel Realty"]
_STAFF = ["Marisol", "Devon", "Keiko", "Anders"]


def fill(f: Folder) -> None:
    for part in (_office, _invoices, _meetings, _orders, _inbox, _sales, _hours, _terms):
        part(f)


def _office(f: Folder) -> None:
    draw = f.random
    code, pto, heat = draw.randint(3000, 9899), draw.randint(12, 19), draw.randrange(305, 345, 5)
    accountant, lawyer = draw.sample(["Whitfield", "Nakamura", "Castellano", "Oyelaran"], 2)
    contacts = draw.sample(["Rosa Ibarra", "Glenn Tate", "Mina Park", "Walt Dreyer"], 4)
    pages = {
        "Admin/Opening and Closing": f"The alarm code is {code}. Whoever is in first turns on the "
        "dryer and the compressor. Whoever leaves last rinses the screens.",
        "Admin/Employee Handbook": f"## Time off\n\nFull-time staff get {pto} days of PTO a year."
        "\n\n## Pay\n\nPayroll runs every other Friday.\n\n## Safety\n\nWear gloves with solvents.",
        "Admin/Who To Call": f"Our CPA is Dana {accountant}. For contracts, our attorney is Lee "
        f"{lawyer}. The building manager is in suite 4.",
        "Admin/Brand Guide": "The logo is navy on cream. Never stretch it. Headings are in Futura.",
        "Shop Floor/Heat Press": f"Cotton: {heat} F for 15 seconds, firm pressure. Polyester "
        "scorches, so test a scrap first.",
        "Shop Floor/Artwork Checklist": "Ask for vector files. Outline the fonts, add an eighth of "
        "an inch of bleed, and get the proof signed.",
        "Shop Floor/Plotter": "Change the blade when corners lift. Spares are in the red drawer.",
    }
    for client, contact in zip(_CLIENTS, contacts, strict=True):
        pages[f"Clients/{client}/About {client}"] = f"Our contact is {contact}, who signs proofs."
    for path, text in pages.items():
        f.add(f"{path}.md", f"# {path.rpartition('/')[2]}\n\n{text}\n")
    f.ask("fact", "alarm code?", one(code))
    f.ask("fact", "How much PTO do full-timers get", one(pto))
    f.ask("fact", "Remind me who our CPA is", one(accountant, lawyer))
    f.ask("fact", "heat press temp for cotton", one(heat))
    f.ask("fact", "Who's our contact at Alder Brewing?", one(contacts[2], *contacts[:2]))


def _invoices(f: Folder) -> None:
    jobs = ["aprons", "banners", "menus", "window decals", "tote bags", "yard signs"] * 2
    clients = f.random.sample(_CLIENTS * 3, 12)
    days, amounts = f.days([10, 9, 8, 8, 7, 6, 5, 4, 3, 2, 1, 1]), f.amounts(12, 140, 1800)
    first, unpaid = f.random.randint(3100, 4800), f.random.sample(range(12), 3)
    ids = [str(first + n) for n in range(12)]
    for n, (client, day) in enumerate(zip(clients, days, strict=True)):
        text = (
            f"---\ndate: {day}\nclient: {client}\nstatus: {'unpaid' if n in unpaid else 'paid'}\n"
            f"---\n# Invoice INV-{ids[n]}\n\nFoxglove Print Co.\nBill to: {client}\n\nDesign and "
            f"printing of {jobs[n]}, including $35.00 for setup.\n\nTotal: ${amounts[n]:,}\n"
        )
        f.add(f"Clients/{client}/INV-{ids[n]}.md", text, day)
    limit = int(sorted(amounts)[7]) // 50 * 50 + 50
    over = those((ids[n], amounts[n] > limit) for n in range(12))
    f.ask("list", f"show me all invoices above ${limit}", over, amounts)
    f.ask(
        "list", "Which invoices are still unpaid?", those((ids[n], n in unpaid) for n in range(12))
    )
    billed = {c: [amounts[n] for n in range(12) if clients[n] == c] for c in _CLIENTS}
    cafe, dental = billed["Juniper Cafe"], billed["Northgate Dental"]
    f.ask("list", "Total we've invoiced Juniper Cafe?", total(cafe), cafe)
    sent = those((ids[n], same_month(days[n], f.month(8))) for n in range(12))
    f.ask("date", f"invoices from {f.month(8):%b %Y}", sent)
    theirs = [amounts[n] for n in range(12) if clients[n] == "Kestrel Realty"]
    question = "How much was our most recent invoice to Kestrel Realty?"
    f.ask("date", question, one(theirs[-1], *theirs[:-1]))
    more = extreme({"Juniper": sum(cafe), "Northgate": sum(dental)})
    question = "Who have we billed more, Juniper Cafe or Northgate Dental?"
    f.ask("comparison", question, more, cafe + dental)
    question = f"INV-{ids[2]} vs INV-{ids[9]}: how far apart are the totals?"
    f.ask("comparison", question, total([amounts[2], -amounts[9]]), [amounts[2], amounts[9]])


def _meetings(f: Folder) -> None:
    decisions = [
        ("Saturday", "Weekend hours", "open on Saturdays through the busy season"),
        ("embroidery", "New equipment", "lease an embroidery machine"),
        ("intern", "Hiring", "take on an intern from the college"),
        ("Instagram", "Marketing", "move the ad budget to Instagram"),
        ("van", "Deliveries", "sell the van and use a courier"),
        ("water-based", "Inks", "switch to water-based inks"),
        ("website", "Online orders", "rebuild the website with a quote form"),
        ("shelving", "Storage", "put shelving along the back wall"),
        ("loyalty", "Repeat customers", "start a loyalty card"),
        ("ventilation", "Air quality", "get the ventilation serviced"),
    ]
    f.random.shuffle(decisions)
    days = [*f.days([10, 9, 8, 7, 6, 5, 4, 3, 2]), f.last_week(2)]
    for day, (_, title, decision) in zip(days, decisions, strict=True):
        present = ", ".join(f.random.sample(_STAFF, 3))
        text = (
            f"---\ntitle: {title}\ndate: {day}\ntags: meeting\n---\nTeam meeting. Present: "
            f"{present}.\n\nWent through the job board. We decided to {decision}.\n"
        )
        f.add(f"Meetings/{title}.md", text, day)
    words = [word for word, _, _ in decisions]
    f.ask("date", "What did we decide at last week's meeting?", one(words[-1], *words[:-1]))
    question = f"When did we decide to {decisions[3][2]}?"
    f.ask("date", question, one(days[3]), [words[3]])


def _orders(f: Folder) -> None:
    goods = ["squeegees", "emulsion", "blank hoodies", "vinyl rolls", "card stock", "masking tape"]
    goods += ["mesh frames", "grommets"]
    f.random.shuffle(goods)
    days = [f.ago(n) for n in (250, 200, 160, 120, 85, 50, 19, 6)]
    vendors = f.random.sample(["Cascade Supply"] * 5 + ["Rainier Wholesale"] * 3, 8)
    ids = [str(n) for n in f.random.sample(range(7100, 7900), 8)]
    costs = f.amounts(8, 60, 900)
    for n, day in enumerate(days):
        text = (
            f"PURCHASE ORDER {ids[n]}\nVendor: {vendors[n]}\n\nPlease ship {goods[n]} to Foxglove "
            f"Print Co. by ground. The agreed price is ${costs[n]}, freight included.\n"
        )
        f.add(f"Purchasing/po_{ids[n]}.txt", text, day, keeps_time=True)
    orders = list(zip(ids, goods, strict=True))
    recent = those((order, day > f.ago(30)) for order, day in zip(orders, days, strict=True))
    f.ask("date", "purchase orders from the past 30 days", recent)
    theirs = those((order, "Rainier" in v) for order, v in zip(orders, vendors, strict=True))
    f.ask("list", "What all have we ordered from Rainier Wholesale?", theirs)
    dearest = extreme(dict(zip(orders, costs, strict=True)))
    f.ask("list", "Find our most expensive purchase order", dearest, costs)


def _inbox(f: Folder) -> None:
    discount = f.random.choice([8, 12, 15])
    threads = {
        "Priya Raman <priya@cascadesupply.example>": [
            ("backorder", "Backorder notice", "Navy tees are on backorder for three weeks."),
            ("catalog", "New catalog", "Our new catalog is out. Want a printed copy?"),
            ("discount", "Volume discount", f"We can give you {discount}% off bulk orders."),
            ("warehouse", "Warehouse move", "Our warehouse is moving to Tacoma."),
            ("recall", "Product recall", "We are recalling a batch of spray adhesive."),
            ("samples", "Free samples", "I put some organic cotton samples in the mail."),
        ],
        "Hank Sorensen <hank@millblock.example>": [
            ("sprinkler", "Sprinkler test", "The fire marshal is testing the sprinklers."),
            ("paving", "Lot paving", "We are paving the lot. Please park on the street."),
            ("elevator", "Freight elevator", "The freight elevator is down for repairs."),
            ("dumpster", "Dumpster rules", "Flatten boxes before they go in the dumpster."),
        ],
        "Chamber of Commerce <news@chamber.example>": [
            ("mixer", "Member mixer", "Join us for drinks at the library."),
            ("dues", "Annual dues", "Your dues can now be paid online."),
            ("street fair", "Street fair booths", "Booths for the street fair are going fast."),
        ],
    }
    messages, received = [], []
    months = [[9, 5, 5, 5, 3, 2], [8, 5, 4, 1], [7, 5, 2]]
    for (sender, letters), backs in zip(threads.items(), months, strict=True):
        f.random.shuffle(letters)
        received.append(list(zip([word for word, _, _ in letters], f.days(backs), strict=True)))
        for (_, day), (_, subject, body) in zip(received[-1], letters, strict=True):
            messages.append((day, mail(sender, "shop@foxglove.example", day, subject, body)))
    box = "".join(f"From - {day.ctime()}\n{text}\n" for day, text in sorted(messages))
    f.add("Inbox.mbox", box, max(messages)[0] + timedelta(1))
    priya, hank, _ = received
    f.ask("fact", "What discount did Cascade offer on bulk orders?", one(discount))
    f.ask("date", "latest email from Hank - what's it say?", one(hank[-1][0], *dict(hank[:-1])))
    sent = [word for word, day in priya if same_month(day, f.month(5))]
    f.ask("list", f"Count the messages Priya sent us in {f.month(5):%B}", Total(len(sent)), sent)


def _sales(f: Folder) -> None:
    prices = {"T-shirt": 18, "Poster": 12, "Sticker pack": 5, "Mug": 14, "Hoodie": 42}
    rows = []
    for back in range(6, 0, -1):
        items = f.random.choices(list(prices), k=f.random.randint(40, 60))
        month = sorted((f.month(back), item, f.random.randint(1, 9)) for item in items)
        written = [
            (f"{day:%m/%d/%Y}", item, n, f"${n * prices[item]:.2f}", f.random.choice(_STAFF))
            for day, item, n in month
        ]
        text = table("Sale Date,Item,Qty,Revenue,Sold By", written)
        f.add(f"Counter Sales/sales_{month[0][0]:%b}.csv".lower(), text, month[-1][0])
        rows += [(day, item, n, n * prices[item]) for day, item, n in month]
    by_month = sums((Month(r[0].replace(day=1)), r[3]) for r in rows)
    a, b = f.month(2, 1), f.month(4, 1)
    f.ask("table", f"total counter sales revenue for {a:%B}", total([by_month[Month(a)]]))
    mugs = Total(sum(r[2] for r in rows if r[1] == "Mug"))
    f.ask("table", "How many mugs have we sold, all months together?", mugs)
    best = extreme(sums((r[1], r[2]) for r in rows))
    f.ask("table", "Best-selling item by quantity?", best)
    better = extreme({Month(day): by_month[Month(day)] for day in (a, b)})
    f.ask("comparison", f"Which month had more sales revenue, {b:%B} or {a:%B}?", better)


def _hours(f: Folder) -> None:
    draw, tasks = f.random, ["Printing", "Design", "Cleanup", "Delivery"]
    rows = sorted(
        (f.month(draw.randint(1, 5)), draw.choice(_STAFF), draw.choice(tasks), draw.randint(1, 9))
        for _ in range(150)
    )
    f.add("Admin/Timesheet.csv", table("Day,Employee,Task,Hours", rows), rows[-1][0])
    hours = total(r[3] for r in rows if r[1] == "Keiko" and same_month(r[0], f.month(1)))
    f.ask("table", "Keiko's hours last month?", hours)
    most = extreme(sums((r[1], r[3]) for r in rows if r[2] == "Design"))
    f.ask("table", "who logged the most hours on design", most)
    question = "Number of timesheet entries longer than 7 hours"
    f.ask("table", question, count(r[3] > 7 for r in rows))


def _terms(f: Folder) -> None:
    deposits, rush = f.random.sample([25, 40, 50], 2), f.random.sample([60, 75, 90], 2)
    minimums = f.random.sample([12, 24, 36], 2)
    for n, name in enumerate(["Terms v1", "Terms v2 FINAL"]):
        text = (
            f"# Terms of sale\n\n- A deposit of {deposits[n]}% is due with the order.\n- The "
            "balance is due on pickup.\n- Proofs must be approved in writing.\n- Rush jobs carry "
            f"a fee of ${rush[n]}.\n- Custom work can't be returned.\n"
        )
        text += "- We may show finished work in our portfolio.\n" * n
        f.add(f"Admin/{name}.md", text, f.month(9 - 6 * n), keeps_time=True)
    for n, name in enumerate(["Price List OLD", "Price List"]):
        text = (
            f"# Price list\n\nScreen printing has a minimum order of {minimums[n]} pieces. Setup "
            "is $35 a color. Banners are $7 a square foot. Design is $65 an hour.\n"
        )
        f.add(f"Admin/{name}.md", text, f.month(10 - 8 * n), keeps_time=True)
    changes = Items([*deposits, *rush, "portfolio"], [])
    f.ask("comparison", "Compare Terms v1 with Terms v2 FINAL", changes)
    question = "Is there anything in v2 of our terms of sale that v1 didn't cover at all?"
    f.ask("comparison", question, one("portfolio"), ["portfolio", *deposits])
    question = "how is the current price list different from the old one"
    f.ask("comparison", question, Items([*minimums], []))
