"""A lab that studies lake fish. Folders go by year, and dates are written in several ways."""

from decimal import Decimal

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

_TEAM = ["Ingrid", "Tomasz", "Amara", "Felix"]


def fill(f: Folder) -> None:
    for part in (_wiki, _visits, _claims, _seminars, _post, _catches, _loans, _protocol, _grants):
        part(f)


def _wiki(f: Folder) -> None:
    draw = f.random
    permit, berth = f"FW{draw.randint(20000, 89999)}", draw.randint(21, 68)
    officer, aider = draw.sample(["Halloran", "Vasquez", "Adeyemi", "Brandt"], 2)
    ethanol, wind = draw.choice([70, 80, 95]), draw.choice([15, 18, 22])
    room = draw.choice(["basement", "attic", "annex"])
    pages = {
        "Permits": f"We net and tag under licence {permit}. Carry a copy whenever you sample.",
        "The boat": f"The Heron is moored at berth {berth}. Refuel her after every outing.",
        "Safety": f"The safety officer is Dr {officer}. Our first aider is Sam {aider}.",
        "Weather": f"Boat work is called off when the wind exceeds {wind} knots, or in fog.",
        "Preserving specimens": f"Fin clips go into {ethanol}% ethanol. Label tubes in pencil.",
        "Kit": f"Waders and life jackets are kept in the {room}. Hang them up to dry.",
        "Backups": "Field sheets are scanned on return, and copied to the faculty drive.",
        "Authorship": "Whoever collected or analysed the data is offered a place on the paper.",
        "Newcomers": "Get a key card from reception, and book the swim test in your first week.",
        "Microscopes": "Cover them after use. Clean the lenses only with lens tissue.",
    }
    for title, text in pages.items():
        page = f"<html><head><title>{title}</title></head><body><h1>{title}</h1><p>{text}</p>"
        f.add(f"wiki-export/{title.lower().replace(' ', '-')}.html", page + "</body></html>\n")
    f.ask("fact", "I need the number of our netting licence.", one(permit))
    f.ask("fact", "Where is the Heron moored?", one(berth))
    f.ask("fact", "Do you know who the safety officer is?", one(officer))
    f.ask("fact", "At what wind speed do we cancel boat work?", one(wind))
    f.ask("fact", "What strength of ethanol do fin clips go in?", one(ethanol))
    f.ask("fact", "where can I find the waders", one(room))


def _visits(f: Folder) -> None:
    sights = [
        ("algae", "A thick bloom of algae along the shore."),
        ("otter", "An otter had been at the nets."),
        ("outboard", "The outboard stalled, and we rowed back."),
        ("logger", "The temperature logger was missing from its buoy."),
        ("crayfish", "Signal crayfish in the traps, a first for this site."),
        ("flood", "The track was under a flood, so we carried everything in."),
        ("angler", "An angler handed in a tag."),
        ("oil", "A sheen of oil near the inflow, which we reported."),
        ("swan", "A swan was tangled in line. We freed it."),
        ("jetty", "The jetty has a rotten plank."),
        ("cattle", "Cattle had broken through to the water."),
    ]
    f.random.shuffle(sights)
    days = [*f.days([15, 10, 9, 8, 6, 5, 3, 3, 2]), f.ago(9), f.ago(4)]
    sites = f.random.sample(["Blackmere"] * 4 + ["Lough Derry"] * 4 + ["Mill Pond"] * 3, 11)
    for (_, sight), day, site in zip(sights, days, sites, strict=True):
        crew = " and ".join(f.random.sample(_TEAM, 2))
        text = f"Field report: {site}\nCrew: {crew}\n\nNets set and lifted as usual. {sight}\n"
        f.add(f"{day.year}/fieldwork/{site} {day.day} {day:%b %Y}.txt", text, day)
    words = [word for word, _ in sights]
    visits = list(zip(words, days, sites, strict=True))
    recent = those((word, day > f.ago(14)) for word, day, _ in visits)
    f.ask("date", "Summarise the field reports of the last two weeks.", recent)
    word, day, _ = visits[4]
    question = f"What happened in the field on {day.day} {day:%B}?"
    f.ask("date", question, those((other, other == word) for other in words))
    there = [(word, day) for word, day, site in visits if site == "Blackmere"]
    question = "On what date was our first field trip to Blackmere?"
    f.ask("date", question, one(there[0][1]), [there[0][0]])
    pond = [word for word, _, site in visits if site == "Mill Pond"]
    f.ask("list", "How many field reports are there for Mill Pond?", Total(len(pond)), pond)


def _claims(f: Folder) -> None:
    purposes = ["ferry", "hostel", "diesel", "conference", "batteries", "postage", "rope", "taxi"]
    purposes += ["printing", "boots"]
    f.random.shuffle(purposes)
    days, euros = f.days([10, 9, 8, 7, 6, 5, 4, 2, 2, 1]), f.amounts(10, 20, 420)
    people = f.random.sample([*_TEAM, *_TEAM, "Amara", "Tomasz"], 10)
    claims = list(zip(purposes, days, euros, people, strict=True))
    for n, (purpose, day, amount, person) in enumerate(claims, 11):
        text = (
            f"EXPENSE CLAIM\nClaimant: {person}\nDate: {day.day} {day:%B %Y}\n\nI paid EUR "
            f"{amount} out of pocket ({purpose}) and ask to be reimbursed. Receipt attached.\n"
        )
        f.add(f"{day.year}/reimbursements/claim{n}-{person.lower()}.txt", text, day, True)
    named = {p: (p, e, f"claim {n}") for n, (p, _, e, _) in enumerate(claims, 11)}
    limit = int(sorted(euros)[2]) // 10 * 10 + 10
    small = those((named[p], e < limit) for p, _, e, _ in claims)
    f.ask("list", f"Are there any expense claims under {limit} euros? Which?", small, euros)
    by = {person: [e for _, _, e, who in claims if who == person] for person in _TEAM}
    f.ask("list", "Add up Amara's expense claims for me.", total(by["Amara"]), by["Amara"])
    largest = extreme({person: max(amounts) for person, amounts in by.items()})
    f.ask("list", "Who put in the largest single expense claim?", largest, euros)
    then = those((named[p], same_month(day, f.month(2))) for p, day, _, _ in claims)
    f.ask("date", f"Which expenses were claimed back in {f.month(2):%B}?", then)
    pair = extreme({person: sum(by[person]) for person in ("Ingrid", "Felix")}, "low")
    question = "Of Ingrid and Felix, who has claimed less in expenses?"
    f.ask("comparison", question, pair, by["Ingrid"] + by["Felix"])


def _seminars(f: Folder) -> None:
    topics = ["microplastics", "eDNA", "parasites", "sonar", "beavers", "otoliths", "peat"]
    f.random.shuffle(topics)
    speakers = f.random.sample(["Tomasz"] * 3 + ["Ingrid", "Amara"] * 2, 7)
    days = f.days([10, 8, 7, 6, 4, 3, 1])
    for topic, speaker, day in zip(topics, speakers, days, strict=True):
        text = f"# Journal club\n\n{speaker} presented a paper on {topic}. A lively discussion.\n"
        f.add(f"{day.year}/journal-club/jc_{day:%Y_%m_%d}.md", text, day)
    question = "What was the topic of the previous journal club?"
    f.ask("date", question, one(topics[-1], *topics[:-1]))
    his = those((topic, who == "Tomasz") for topic, who in zip(topics, speakers, strict=True))
    f.ask("list", "Give me every topic Tomasz has presented at journal club.", his)


def _post(f: Folder) -> None:
    senders = {
        "Research Office <grants@uni.example>": [
            ("audit", "Audit", "Your project has been picked for an audit. Keep all receipts."),
            ("open access", "Publishing", "All papers must now be open access."),
            ("ethics", "Renewal", "Your ethics approval is due for renewal."),
            ("overhead", "Rates", "The overhead rate is going up for new proposals."),
            ("portal", "Downtime", "The applications portal will be down over the weekend."),
            ("studentship", "New call", "A call for studentships has opened."),
        ],
        "Niamh Costello <niamh@rivertrust.example>": [
            ("padlock", "Access", "We have changed the padlock on the gate."),
            ("volunteer", "Help on offer", "Some of our volunteers would like to join you."),
            ("newsletter", "A few words?", "Could you write a piece for our newsletter?"),
            ("weir", "Works", "The old weir is to be taken out."),
        ],
    }
    received = []
    months = [[10, 9, 7, 6, 2, 1], [8, 6, 3, 2]]
    for (sender, letters), backs in zip(senders.items(), months, strict=True):
        f.random.shuffle(letters)
        received.append(list(zip([word for word, _, _ in letters], f.days(backs), strict=True)))
        for (_, day), (_, subject, body) in zip(received[-1], letters, strict=True):
            text = mail(sender, "lakes-lab@uni.example", day, subject, body)
            f.add(f"correspondence/msg{f.random.randrange(16**8):08x}.eml", text, day)
    office, niamh = received
    start = f.month(4, 1)
    since = those((word, day >= start) for word, day in office)
    f.ask("date", f"What has the Research Office told us since the start of {start:%B}?", since)
    f.ask("list", "How often has Niamh written to us?", Total(len(niamh)), dict(niamh))


def _catches(f: Folder) -> None:
    draw = f.random
    grams = {"perch": (40, 600), "roach": (20, 300), "pike": (700, 6000), "trout": (150, 1400)}
    rows = sorted(
        (f.month(draw.randint(1, 8)), draw.choice(["Blackmere", "Lough Derry", "Mill Pond"]), fish)
        for fish in draw.choices(list(grams), [5, 5, 2, 3], k=170)
    )
    rows = [(*row, draw.randint(*grams[row[2]]), draw.choice(["yes", "no"])) for row in rows]
    text = table("sampled_on\tsite\tspecies\tweight_g\ttagged", rows, "\t")
    f.add("data/catch_records.tsv", text, rows[-1][0])
    pike = [r for r in rows if r[2] == "pike"]
    f.ask("table", "How many pike have we caught?", count(r[2] == "pike" for r in rows))
    heaviest = Total(Decimal(max(r[3] for r in rows if r[2] == "trout")))
    f.ask("table", "What did the heaviest trout weigh, in grams?", heaviest)
    tagged = count(r[1:3] == ("Blackmere", "perch") and r[4] == "yes" for r in rows)
    f.ask("table", "How many of the perch from Blackmere were tagged?", tagged)
    busiest = extreme(sums((Month(r[0].replace(day=1)), 1) for r in rows))
    f.ask("table", "In which month did we catch the most fish?", busiest)
    sites = {site: sum(r[1] == site for r in pike) for site in ("Lough Derry", "Mill Pond")}
    f.ask("comparison", "Where did we catch more pike: Lough Derry or Mill Pond?", extreme(sites))


def _loans(f: Folder) -> None:
    draw, kit = f.random, ["Sequencer", "Centrifuge", "Freeze dryer", "Spectrometer"]
    rows = sorted(
        (f.month(draw.randint(1, 7)), draw.choice(kit), draw.choice(_TEAM), f.amount(10, 140))
        for _ in range(140)
    )
    written = [(f"{r[0]:%d/%m/%Y}", r[2], r[1], f"{r[3]} €".replace(".", ",")) for r in rows]
    text = table("Booked;User;Instrument;Charge", written, ";")
    f.add("data/Core facility bookings (export).csv", text, rows[-1][0])
    month = f.month(5)
    charged = total(r[3] for r in rows if r[1] == "Sequencer" and r[0] >= month.replace(day=1))
    question = f"What have the sequencer bookings cost us from {month:%B} onwards?"
    f.ask("table", question, charged)
    fewest = extreme(sums((r[2], 1) for r in rows), "low")
    f.ask("table", "Who has made the fewest instrument bookings?", fewest)


def _protocol(f: Folder) -> None:
    hours, mesh = f.random.sample([8, 12, 16], 2), f.random.sample([25, 30, 45], 2)
    for n, revision in enumerate("BC"):
        steps = [
            "Disinfect all gear before it enters the water.",
            f"Use gill nets with a mesh of {mesh[n]} mm.",
            f"Leave the nets in for {hours[n]} hours.",
            "Weigh and measure every fish.",
            *["Photograph each fish beside a ruler."] * (1 - n),
            "Release fish where they were caught.",
        ]
        text = f"Netting protocol, revision {revision}\n\n" + "".join(f"* {s}\n" for s in steps)
        f.add(f"methods/netting_rev{revision}.txt", text, f.month(11 - 8 * n), keeps_time=True)
    question = "What are the differences between revisions B and C of the netting protocol?"
    f.ask(
        "comparison", question, Items([*hours, *mesh, ("photograph", "photographing", "ruler")], [])
    )
    question = "Which step of netting_revB.txt was dropped in netting_revC.txt?"
    f.ask("comparison", question, one(("photograph", "photographing", "ruler")), ["ruler", *mesh])


def _grants(f: Folder) -> None:
    funders = ["Marlowe Foundation", "Inland Waters Fund", "Tern Trust"]
    awards = f.random.sample(range(21500, 94000, 500), 3)
    months = f.random.sample([18, 24, 30, 36], 3)
    for funder, award, length in zip(funders, awards, months, strict=True):
        text = (
            f"# Letter of award\n\nThe {funder} is pleased to grant the Lakes Lab €{award:,}. The "
            f"grant runs for {length} months, and a report is due at its end.\n"
        )
        f.add(f"funding/{funder.split()[0].lower()}_award.md", text, f.month(12), keeps_time=True)
    question = "By how much do the Marlowe and Tern grants differ in value?"
    f.ask("comparison", question, total([awards[0], -awards[2]]), [awards[0], awards[2]])
    longest = extreme(dict(zip(["Marlowe", "Inland Waters", "Tern"], months, strict=True)))
    f.ask("comparison", "Which of our three grants runs longest?", longest, months)
