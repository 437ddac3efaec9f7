"""The folder for the reported figure. Whoever tunes ragsql should read no further."""

from datetime import date

from cases import Items, Month, Total

from folders.making import (
    Folder,
    TieError,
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

# An owner-operator who hauls freight out of Winnipeg. Folders go by the kind of paper, and dates
# are in the text, in file names or in mail headers.


def fill(f: Folder) -> None:
    for part in (_cab, _road, _shop, _pay, _email, _fuel, _loads, _papers, _quotes):
        part(f)


def _long(day: date) -> str:
    return f"{day:%B} {day.day}, {day.year}"


def _cab(f: Folder) -> None:
    draw = f.random
    pin, policy = draw.randint(3100, 9799), f"CG{draw.randint(200000, 899999)}"
    torque, door = draw.choice([450, 475, 500]), draw.randint(14, 38)
    nights, payroll = draw.sample(["Gurpreet", "Colette", "Wendell", "Marnie"], 2)
    notes = {
        "Cab/fuel card": f"Fleet card, PIN {pin}. The pump asks for the unit number (412) and the "
        "odometer. Diesel and DEF only, nothing from the store.",
        "Cab/phone list": f"Days: Lorraine, ext 201\nNight dispatch: {nights}, ext 207\nPayroll: "
        f"{payroll}, ext 230\nRoad conditions: 511",
        "Cab/if I have an accident": "Triangles out, take pictures, admit nothing. Call dispatch, "
        f"then Keystone Mutual. Cargo insurance policy no. {policy}.",
        "Cab/receivers": "Bow Valley Foods, Calgary: check in at the guard shack, back into door "
        f"{door}.\n\nWascana Building Supply, Regina: come in off the service road. No overnight "
        "parking.\n\nLakehead Paper, Thunder Bay: hard hat and vest, stay in the cab.",
        "Cab/places to sleep": "Moosomin has room late. Swift Current fills up by supper. Ignace "
        "has the best showers. Never again beside the tracks in Medicine Hat.",
        "Truck/specs": f"Kenworth T680, Cummins X15, 13 speed.\nWheel nuts: {torque} ft-lb, "
        "recheck after the first day.\nSteers 110 psi, drives 100.\nFuse panel is by the clutch.",
        "Truck/cold starts": "Plug in below minus fifteen. Anti-gel goes in before the diesel. "
        "Drain the air tanks every night.",
        "Books/for the tax lady": "She wants the statements, the shop bills and the number of "
        "nights away. GST is filed quarterly. Keep the scale tickets too.",
    }
    for path, text in notes.items():
        f.add(f"{path}.txt", text + "\n")
    f.ask("fact", "whats the pin for my fuel card", one(pin))
    f.ask("fact", "What do I torque the wheel nuts to?", one(torque))
    f.ask("fact", "Who's on night dispatch?", one(nights))
    f.ask("fact", "need my cargo insurance policy number", one(policy))
    f.ask("fact", "Which door do I back into at Bow Valley Foods?", one(door))


def _road(f: Folder) -> None:
    entries = [
        ("moose", "Just missed a moose east of Kenora. Pulled over until my hands quit shaking."),
        ("pallet", "A pallet tipped in the trailer. Restacked it by hand at the dock."),
        ("wallet", "Left my wallet at the truck stop in Virden. The waitress had it safe."),
        ("detour", "Bridge was out past Brooks. The detour was all gravel."),
        ("cousin", "Had supper with my cousin in Yorkton. First real meal all week."),
        ("fog", "Sat half the day at Portage waiting for the fog to lift."),
        ("fridge", "The bunk fridge quit. Threw out a week of lunches."),
        ("camper", "Stopped to help a couple whose camper had a flat."),
        ("forklift", "Their forklift broke down, so I waited all afternoon to get unloaded."),
        ("kitten", "Found a kitten under the trailer. The shipper took it home."),
    ]
    f.random.shuffle(entries)
    days = [*f.days([10, 8, 7, 6, 5, 4, 3, 2]), f.ago(7), f.ago(3)]
    for day, (_, text) in zip(days, entries, strict=True):
        f.add(f"Road notes/{day:%b} {day.day} {day.year}.txt", f"{day:%A}. {text}\n", day)
    words = [word for word, _ in entries]
    recent = those((word, day >= f.ago(10)) for word, day in zip(words, days, strict=True))
    f.ask("date", "What's in my road notes from the past 10 days?", recent)
    question = f"what happened on the road on {days[3]:%B} {days[3].day}"
    f.ask("date", question, those((word, word == words[3]) for word in words))


def _shop(f: Folder) -> None:
    jobs = [
        ("alternator", "Replace alternator"),
        ("brake", "Reline brakes, rear axle"),
        ("windshield", "Replace cracked windshield"),
        ("radiator", "Repair leak in radiator"),
        ("clutch", "Adjust clutch and replace linkage"),
        ("shock", "Replace front shocks"),
        ("starter", "Rebuild starter"),
    ]
    f.random.shuffle(jobs)
    shops = f.random.sample(["Dugald Diesel"] * 4 + ["Penner Truck Repair"] * 3, 7)
    days, costs = f.days([10, 9, 7, 6, 4, 2, 1]), f.amounts(7, 480, 1900)
    numbers = sorted(f.random.sample(range(51000, 58000), 10))
    changes = f.days([11, 8, 3])
    bills = [*zip(days, shops, (work for _, work in jobs), costs, strict=True)]
    bills += [(day, "Headingley Lube", "Oil change", f.amount(380, 470)) for day in changes]
    number = dict(zip(sorted(bill[0] for bill in bills), numbers, strict=True))
    for day, shop, work, cost in bills:
        text = (
            f"{shop.upper()}\nWork order {number[day]}\n{_long(day)}\n\nCustomer: Ray Friesen\n"
            f"Unit: Kenworth T680\nWork done: {work}\n\nTotal with parts, labour and tax: "
            f"${cost:,}\nPaid by Visa. Thank you!\n"
        )
        f.add(f"Truck/Shop bills/{shop.split()[0]} WO {number[day]}.txt", text, day)
    f.ask("date", "When was my last oil change?", one(changes[-1]))
    oil = [cost for _, _, work, cost in bills if work == "Oil change"]
    words = [word for word, _ in jobs]
    limit = int(sorted(costs)[3]) // 100 * 100 + 100
    over = those(
        ((word, cost, str(number[day])), cost > limit)
        for word, cost, day in zip(words, costs, days, strict=True)
    )
    over.wrong.extend(oil)
    f.ask("list", f"Which shop bills came to more than ${limit}?", over, costs)
    theirs = those((word, shop == "Dugald Diesel") for word, shop in zip(words, shops, strict=True))
    f.ask("list", "what work has Dugald Diesel done on the truck", theirs)
    paid = [cost for _, shop, _, cost in bills if shop == "Penner Truck Repair"]
    f.ask("list", "How much have I paid Penner Truck Repair all told?", total(paid), paid)


def _pay(f: Folder) -> None:
    months = [f.month(back, 28) for back in range(8, 0, -1)]
    nets = f.amounts(8, 6200, 11800)
    for day, net in zip(months, nets, strict=True):
        held = f.amount(620, 940)
        text = (
            f"Redline Freightways\nOwner-operator pay statement, {day:%B %Y}\nRay Friesen, unit "
            f"412\n\nEarnings: ${net + held:,}\nLess plates and insurance: ${held}\n"
            f"Net pay: ${net:,}\n\nDeposited to your account on file.\n"
        )
        f.add(f"Pay statements/Statement_{day:%Y-%m}.txt", text, day)
    f.ask("date", "What was my net pay last month?", one(nets[-1], *nets[:-1]))
    best = extreme({Month(day): net for day, net in zip(months, nets, strict=True)})
    f.ask("list", "Which month was my net pay the highest?", best, nets)
    question = f"How big is the difference in net pay between {months[2]:%B} and {months[5]:%B}?"
    f.ask("comparison", question, total([nets[2], -nets[5]]), [nets[2], nets[5]])


def _email(f: Folder) -> None:
    def receive(sender, letters, months_back):
        f.random.shuffle(letters)
        days = f.days(months_back)
        for day, (_, subject, body) in zip(days, letters, strict=True):
            text = mail(sender, "Ray Friesen <ray.friesen@post.example>", day, subject, body)
            f.add(f"Saved emails/{subject}.eml", text, day)
        return [(word, day) for (word, _, _), day in zip(letters, days, strict=True)]

    bonus = f.random.randrange(350, 950, 50)
    dispatch = [
        ("gate", "Yard gate", "The yard gate is locked overnight now. Your fob opens it."),
        ("seal", "Trailer seals", "Write the seal number on every bill of lading, please."),
        ("vacation", "Vacation requests", "Get your vacation dates to me by Friday."),
        (("barbecue", "BBQ"), "Driver barbecue", "Barbecue at the terminal Saturday. All welcome."),
        (("referral", "bonus"), "Know any drivers", f"The referral bonus is ${bonus} a driver."),
        ("strap", "Missing straps", "We are short of straps. Bring back any spares you have."),
    ]
    safety = [
        ("medical", "Your medical", "Your medical is coming due. Send me the form when it's done."),
        (
            ("camera", "cam", "dashcam"),
            "Dash cameras",
            "Every unit gets a dash camera. Book yours with the shop.",
        ),
        ("extinguisher", "Extinguishers", "Check the tag on your fire extinguisher this week."),
        ("dangerous goods", "Refresher", "You are booked for the dangerous goods refresher."),
    ]
    lender = [
        ("Regent", "We have moved", "Please note our new address on Regent Avenue."),
        ("fraud", "Protect yourself", "Beware of fraud. We never ask for passwords by phone."),
        ("warranty", "Extended coverage", "You can add an engine warranty to your truck loan."),
    ]
    letters = receive("Lorraine Dyck <lorraine@redline.example>", dispatch, [9, 7, 5, 5, 3, 1])
    f.ask("fact", "How much is the bonus for referring a driver?", one(bonus))
    month = f.month(5)
    then = those((word, same_month(day, month)) for word, day in letters)
    f.ask("date", f"What did Lorraine email me about in {month:%B}?", then)
    letters = receive("Vince Tataryn <safety@redline.example>", safety, [8, 6, 4, 2])
    newest = those((word, day == letters[-1][1]) for word, day in letters)
    f.ask("date", "what did Vince want in his most recent email", newest)
    everything = Items([word for word, _ in letters], [word for word, _, _ in dispatch + lender])
    f.ask("list", "Give me a list of everything Vince has written to me about", everything)
    letters = receive("Plains Finance <loans@plainsfinance.example>", lender, [10, 6, 2])
    question = "How many emails have I got from Plains Finance?"
    f.ask("list", question, Total(len(letters)), dict(letters))


def _fuel(f: Folder) -> None:
    draw, towns = f.random, ["Headingley", "Brandon", "Swift Current", "Redcliff", "Dryden"]
    rows = []
    for day in sorted(f.month(draw.randint(1, 8)) for _ in range(110)):
        litres = draw.randint(240, 620)
        rows.append((day, draw.choice(towns), litres, round(litres * f.amount(150, 182) / 100, 2)))
    f.add("Books/Fuel log.csv", table("Date,Location,Litres,Cost", rows), rows[-1][0])
    month = f.month(2)
    spent = total(r[3] for r in rows if same_month(r[0], month))
    f.ask("table", f"How much did I spend on fuel in {month:%B}?", spent)
    fills = count(r[1] == "Brandon" for r in rows)
    f.ask("table", "how many times have I fuelled up in Brandon", fills)
    most = extreme(sums((r[1], r[2]) for r in rows))
    f.ask("table", "Where have I bought the most litres of fuel overall?", most)


def _loads(f: Folder) -> None:
    draw = f.random
    km = {"Calgary": 1330, "Edmonton": 1305, "Regina": 575, "Saskatoon": 785, "Thunder Bay": 705}
    freight = ["Lumber", "Paper", "Groceries", "Fertilizer", "Furniture"]
    rows = sorted(
        (f.month(draw.randint(1, 8)), city, draw.choice(freight), km[city] + draw.randint(0, 40))
        for city in draw.choices(list(km), k=75)
    )
    rows = [(*row, draw.randint(7000, 21000)) for row in rows]
    written = [(f"{day:%d-%b-%Y}", *rest) for day, *rest in rows]
    text = table("Delivered,Destination,Freight,Km,Weight (kg)", written)
    f.add("Books/loads hauled.csv", text, rows[-1][0])
    month = f.month(4)
    driven = total(r[3] for r in rows if same_month(r[0], month))
    if 1900 <= driven.value < 2100:  # The marking would take it for a year.
        raise TieError
    f.ask("table", f"Total km on the loads I delivered in {month:%B}?", driven)
    lumber = count(r[1:3] == ("Calgary", "Lumber") for r in rows)
    f.ask("table", "How many loads of lumber did I take to Calgary?", lumber)
    f.ask("table", "how heavy was my heaviest load", total([max(r[4] for r in rows)]))
    pair = extreme({city: sum(r[1] == city for r in rows) for city in ("Regina", "Saskatoon")})
    f.ask("comparison", "Have I hauled more loads to Regina or to Saskatoon?", pair)


def _papers(f: Folder) -> None:
    draw = f.random
    shares, waiting = draw.sample([72, 74, 78], 2), draw.sample([45, 55, 65], 2)
    for n, name in enumerate(["Redline contract", "Redline contract RENEWAL"]):
        text = (
            "OWNER-OPERATOR CONTRACT\nRedline Freightways and Ray Friesen\n\nPay. The operator "
            f"receives {shares[n]}% of the revenue of each load.\n\nWaiting time. After the first "
            f"two hours, waiting is paid at ${waiting[n]} an hour.\n\nCosts. The operator pays for "
            "fuel and repairs. The carrier supplies the trailer.\n\nNotice. Either party may end "
            "this contract on 30 days' notice.\n"
        )
        f.add(f"Paperwork/{name}.txt", text, f.month(15 - 12 * n), keeps_time=True)
    question = "What's different in the Redline renewal compared to my old contract?"
    f.ask("comparison", question, Items([*shares, *waiting], []))
    checks = ["Oil and coolant", "Lights", "Tires", "Fifth wheel locked", "Air lines", "Wipers"]
    added = draw.choice(["Mud flaps", "Landing gear", "Mirrors"])
    for n, name in enumerate(["pre-trip old", "pre-trip new"]):
        lines = [*checks[:4], *[added] * n, *checks[4:]]
        text = "Pre-trip checklist\n\n" + "".join(f"- {line}\n" for line in lines)
        f.add(f"Cab/{name}.txt", text, f.month(13 - 9 * n), keeps_time=True)
    question = "What's on the new pre-trip checklist that wasn't on the old one?"
    f.ask("comparison", question, one(added.removesuffix("s")), [added, "Wipers"])
    stalls = dict(zip(["Oak Bluff", "Rosser"], draw.sample(range(160, 340, 5), 2), strict=True))
    for yard, rent in stalls.items():
        text = f"{yard} Storage\n\nTruck parking is ${rent} a month, with a plug-in. Fenced lot.\n"
        f.add(f"Paperwork/parking - {yard}.txt", text)
    question = "Is truck parking cheaper at Oak Bluff or Rosser?"
    f.ask("comparison", question, extreme(stalls, "low"), stalls.values())


def _quotes(f: Folder) -> None:
    dealers = ["Selkirk", "Bergen", "Northway"]
    prices, hauls = f.amounts(3, 4600, 6400), f.random.sample(range(150, 310, 20), 3)
    for dealer, price, thousands in zip(dealers, prices, hauls, strict=True):
        text = (
            f"{dealer} Tire\nQuote for Ray Friesen\n\nEight drive tires, mounted and balanced: "
            f"${price:,} with tax.\nThe tread is guaranteed for {thousands},000 km.\n"
        )
        f.add(f"Truck/Tire quotes/{dealer}.txt", text, f.ago(16))
    longest = extreme(dict(zip(dealers, hauls, strict=True)))
    question = "Which tire quote has the longest tread guarantee?"
    f.ask("comparison", question, longest, [1000 * thousands for thousands in hauls])
