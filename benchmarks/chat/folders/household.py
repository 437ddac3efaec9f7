"""A family in England. Folders go by topic, and dates are in file names and mail headers."""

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


def fill(f: Folder) -> None:
    for part in (_house, _journal, _energy, _water, _mail, _spending, _holiday, _tenancy, _quotes):
        part(f)


def _house(f: Folder) -> None:
    draw = f.random
    password = f"{draw.choice(['otter', 'maple', 'comet'])}{draw.randint(1000, 9999)}"
    front, rear = draw.sample(range(30, 39), 2)
    vet, doctor = draw.sample(["Okafor", "Lindqvist", "Banerjee", "Moreau"], 2)
    bin_day, garden_day = draw.sample(["Monday", "Tuesday", "Wednesday", "Friday"], 2)
    minutes = draw.choice([35, 45, 55])
    notes = {
        "house/wifi.txt": f"Network: Hartley-Home\nPassword: {password}\n\nThe router is behind "
        "the TV. If it drops out, hold the reset button for ten seconds.",
        "house/boiler.md": "# Boiler\n\nVaillant ecoTEC, in the airing cupboard. The pressure "
        "should be 1.5 bar when cold. Top it up with the two blue taps underneath.",
        "house/bins.md": f"# Bins\n\nRecycling is collected on {bin_day}. Put it out by seven.\n\n"
        f"Garden waste goes on {garden_day}, in summer only.",
        "car/skoda.md": f"# Skoda Fabia\n\nTyres: {front} psi at the front, {rear} psi at the "
        "rear. It takes 5W-30 oil. The locking wheel nut is in the glovebox.",
        "family/biscuit.md": f"# Biscuit\n\nBeagle, neutered. His vet is Dr {vet} at Riverside. "
        "Worming tablet every three months. No chicken, it upsets his stomach.",
        "family/doctors.md": f"# Doctors\n\nOur GP is Dr {doctor} at Elm Street Surgery. Ring at "
        "eight for an appointment on the day. Maisie is allergic to penicillin.",
        "recipes/lasagne.md": "# Gran's lasagne\n\nBrown the mince with an onion, add two tins of "
        f"tomatoes and simmer. Layer with white sauce. Bake for {minutes} minutes at 190C.",
        "recipes/flapjacks.md": "# Flapjacks\n\nMelt butter, sugar and syrup, and stir in the "
        "oats. Bake for 20 minutes at 170C. Cut them while they are warm.",
    }
    for path, text in notes.items():
        f.add(path, text + "\n")
    f.ask("fact", "what's the wifi password", one(password))
    f.ask("fact", "What pressure should the front tyres be?", one(front))
    f.ask("fact", "Who is Biscuit's vet?", one(vet, doctor))
    f.ask("fact", "which day does the recycling go out?", one(bin_day))
    f.ask("fact", "How long does the lasagne need in the oven?", one(minutes))


def _journal(f: Folder) -> None:
    entries = [
        ("gutter", "Cleared the gutter over the porch. Took all morning."),
        ("Whitby", "Drove to Whitby for the day. Chips on the pier, and Biscuit got soaked."),
        ("piano", "Maisie passed her piano exam! Pizza to celebrate."),
        ("shed", "Painted the shed green. Ran out before the back wall."),
        ("bike", "Tom's bike was stolen from outside the station. Reported it."),
        ("cinema", "Went to the cinema with Priya. Far too long, but good."),
        ("freezer", "Defrosted the freezer and found the missing peas."),
        ("loft", "Sorted out the loft. Four bags for the charity shop."),
        ("pottery", "First pottery class. Made something like a bowl."),
        ("curtain", "Put up the new curtains in the spare room."),
    ]
    f.random.shuffle(entries)
    days = [*f.days([9, 8, 7, 6, 4, 4, 3, 2]), f.ago(2), f.ago(1)]
    dentist = f.days([10, 5])
    for day, (_, text) in zip(days, entries, strict=True):
        f.add(f"journal/{day}.md", text + "\n", day)
    for day, outcome in zip(dentist, ["One filling, ugh.", "All fine this time."], strict=True):
        f.add(f"journal/{day}.md", f"Went to the dentist. {outcome}\n", day)
    dated = [(word, day) for (word, _), day in zip(entries, days, strict=True)]
    since, month = f.ago(3), f.month(4)
    recent = those((word, day >= since) for word, day in dated)
    f.ask("date", f"What have I written in my journal since {since:%A}?", recent)
    then = those((word, same_month(day, month)) for word, day in dated)
    f.ask("date", f"what did we get up to in {month:%B}, according to the journal?", then)
    f.ask("date", "When did I last go to the dentist?", one(dentist[1]), ["All fine this time"])


def _energy(f: Folder) -> None:
    days = [f.month(back, 26) for back in range(9, 0, -1)]
    bills = dict(zip(days, f.amounts(9, 62, 178), strict=True))
    account = f"BW{f.random.randint(100000, 999999)}"
    for day, amount in bills.items():
        text = (
            f"Brightwatt Energy\nYour electricity bill for {day:%B %Y}\nAccount {account}\n\n"
            f"You used {int((amount - 14) * 4)} kWh. With the standing charge and VAT, this "
            f"comes to £{amount}.\nWe will take it by Direct Debit, so you need do nothing.\n"
        )
        f.add(f"bills/electricity/{day} Brightwatt.txt", text, day)
    f.ask("fact", "What's our Brightwatt account number?", one(account))
    limit = int(sorted(bills.values())[5]) // 5 * 5 + 5
    over = those(((Month(day), amount), amount > limit) for day, amount in bills.items())
    f.ask("list", f"Which electricity bills were over £{limit}?", over, bills.values())
    question = "How much have we paid for electricity altogether?"
    f.ask("list", question, total(bills.values()), bills.values())
    highest = extreme({Month(day): amount for day, amount in bills.items()})
    f.ask("list", "which month had the highest electricity bill", highest, bills.values())
    a, b = days[2], days[6]
    question = f"Was the electricity bill higher in {a:%B} or in {b:%B}?"
    higher = extreme({Month(a): bills[a], Month(b): bills[b]})
    f.ask("comparison", question, higher, [bills[a], bills[b]])


def _water(f: Folder) -> None:
    days = [f.month(back, 12) for back in range(21, 0, -3)]
    amounts = f.amounts(len(days), 180, 260)
    for day, amount in zip(days, amounts, strict=True):
        text = (
            "Dales Water\nQuarterly bill for water and sewerage\n\nThank you for your meter "
            f"reading. The amount due is £{amount}. Please pay within 14 days.\n"
        )
        f.add(f"bills/water/water_{day:%Y%m%d}.txt", text, day)
    question = f"How much was the water bill last {days[4]:%B}?"
    f.ask("date", question, one(amounts[4], *amounts[:4], *amounts[5:]))
    question = "What's the difference between the last two water bills?"
    f.ask("comparison", question, total([amounts[-1], -amounts[-2]]), amounts[-2:])


def _mail(f: Folder) -> None:
    def receive(sender, letters, months_back):
        f.random.shuffle(letters)
        days = f.days(months_back)
        for day, (_, subject, body) in zip(days, letters, strict=True):
            text = mail(sender, "Jo Hartley <jo@hartley.example>", day, subject, body)
            f.add(f"mail/{subject}.eml", text, day)
        return [(word, day) for (word, _, _), day in zip(letters, days, strict=True)]

    bank = [
        ("overdraft", "Your overdraft", "We are lowering your overdraft limit to £750."),
        ("debit card", "Your new card", "Your new debit card is on its way. Cut up the old one."),
        ("branch", "Branch closure", "Our Otley branch is closing. The Post Office can help."),
        ("interest", "Savings update", "The interest on your savings is rising to 3.1%."),
        ("paperless", "Going paperless", "Your statements will be paperless from now on."),
    ]
    school = [
        ("museum", "Museum trip", "Year 4 will visit the railway museum. Bring a packed lunch."),
        ("lice", "Head lice", "There are head lice in Year 4. Please check your child's hair."),
        ("photo", "Class photos", "The photographer is coming. Full uniform, please."),
        ("swimming", "Swimming lessons", "Swimming starts next week. Children need a cap."),
        ("parking", "Parking at the gate", "Please do not park on the yellow lines."),
        ("book fair", "Book fair", "The book fair is in the hall all week. Cash only."),
        ("menu", "New lunch menu", "The kitchen has a new menu, with a daily vegetarian dish."),
    ]
    landlord = [
        ("gas", "Gas safety check", "An engineer will come for the gas check. Will you be in?"),
        ("fence", "Back fence", "I have found someone to mend the fence. Sorry for the wait."),
        ("smoke alarm", "Smoke alarms", "Could you test the smoke alarms and let me know?"),
        ("roof", "Roof repairs", "Scaffolding is going up for the roof. It should take a week."),
    ]
    letters = receive("Pennine Bank <service@penninebank.example>", bank, [10, 7, 5, 3, 1])
    newest = those((word, day == letters[-1][1]) for word, day in letters)
    f.ask("date", "What was the newest letter from the bank about?", newest)
    letters = receive("Ashfield School <office@ashfield.example>", school, [8, 7, 7, 7, 4, 1, 1])
    last = those((word, same_month(day, f.month(1))) for word, day in letters)
    f.ask("date", "What did the school email about last month?", last)
    month = f.month(7)
    sent = [word for word, day in letters if same_month(day, month)]
    f.ask("list", f"How many emails did the school send in {month:%B}?", Total(len(sent)), sent)
    letters = receive("Derek Shaw <derek@shawlets.example>", landlord, [9, 7, 5, 2])
    everything = Items([word for word, _ in letters], [word for word, _, _ in bank + school])
    f.ask("list", "List everything Derek has emailed us about", everything)
    words = [word for word, _, _ in bank]
    f.ask("list", "how many mails do I have from Pennine Bank?", Total(len(bank)), words)


def _spending(f: Folder) -> None:
    shops = {
        "Tesco": ("Groceries", 12, 95),
        "Aldi": ("Groceries", 8, 70),
        "Shell": ("Fuel", 30, 75),
        "Boots": ("Health", 3, 30),
        "Costa": ("Eating out", 3, 14),
        "Nando's": ("Eating out", 25, 70),
        "Wickes": ("DIY", 6, 160),
    }
    rows = sorted(
        (f.month(f.random.randint(1, 9)), shop, shops[shop][0], f.amount(*shops[shop][1:]))
        for shop in f.random.choices(list(shops), [8, 5, 4, 3, 5, 2, 2], k=160)
    )
    f.add("money/spending.csv", table("date,shop,category,amount", rows), rows[-1][0])
    f.ask("table", "How many times did we shop at Aldi?", count(r[1] == "Aldi" for r in rows))
    fuel = total(r[3] for r in rows if r[2] == "Fuel")
    f.ask("table", "how much have we spent on fuel in total?", fuel)
    month = f.month(3)
    food = total(r[3] for r in rows if r[2] == "Groceries" and same_month(r[0], month))
    f.ask("table", f"What did we spend on groceries in {month:%B}?", food)
    dearest = Total(max(r[3] for r in rows))
    f.ask("table", "How much was the biggest single purchase in spending.csv?", dearest)
    by_shop = sums((r[1], r[3]) for r in rows)
    f.ask("table", "Which shop did we spend the most at?", extreme(by_shop))
    pair = extreme({shop: by_shop[shop] for shop in ("Boots", "Costa")})
    f.ask("comparison", "Did we spend more at Boots or at Costa?", pair)


def _holiday(f: Folder) -> None:
    """As a German bank's card exports it."""
    kinds = f.random.choices(["Restaurant", "Train", "Museum", "Bakery"], k=40)
    rows = sorted((f.month(6), kind, f.amount(4, 80)) for kind in kinds)
    written = [(f"{day:%d.%m.%Y}", kind, str(eur).replace(".", ",")) for day, kind, eur in rows]
    f.add("money/berlin trip.csv", table("Date;Type;Amount (EUR)", written, ";"))
    eaten = total(eur for _, kind, eur in rows if kind == "Restaurant")
    f.ask("table", "What did restaurants cost us on the Berlin trip?", eaten)


def _tenancy(f: Folder) -> None:
    rent, rise = f.random.randrange(900, 1200, 25), f.random.randrange(40, 95, 5)
    notice = f.random.sample([28, 42, 60], 2)
    paths = []
    for back, pounds, days in zip((14, 2), (rent, rent + rise), notice, strict=True):
        day = f.month(back)
        paths.append(f"tenancy-{day.year}.md")
        text = (
            "# Tenancy agreement\n\nBetween Derek Shaw, the landlord, and Jo and Tom Hartley, for "
            f"Larch Cottage.\n\n## Rent\n\nThe rent is £{pounds:,} a month, paid in advance.\n\n"
            "## Deposit\n\nThe deposit of £1,350 is held in a protection scheme.\n\n## Pets\n\n"
            "A dog may be kept.\n\n## Garden\n\nThe tenants keep the lawn and hedges tidy.\n\n"
            f"## Ending the tenancy\n\nEither side must give {days} days' notice in writing.\n"
        )
        f.add(f"house/{paths[-1]}", text, day, keeps_time=True)
    changes = Items([rent, rent + rise, *notice], [])
    f.ask("comparison", f"What changed between {paths[0]} and {paths[1]}?", changes)
    question = "How much did the rent go up in the new tenancy agreement?"
    f.ask("comparison", question, total([rise]), [rent, rent + rise])


def _quotes(f: Folder) -> None:
    quotes = dict(zip(["Harbour", "Oakleaf", "Redwing"], f.amounts(3, 380, 620), strict=True))
    for insurer, premium in quotes.items():
        text = (
            f"{insurer} Insurance\nYour car insurance quote for the Skoda Fabia\n\nComprehensive "
            f"cover is £{premium} for the year, with an excess of £250.\n"
        )
        f.add(f"car/quote {insurer.lower()}.txt", text)
    question = "Which of the car insurance quotes is cheapest?"
    f.ask("comparison", question, extreme(quotes, "low"), quotes.values())
