"""What code looks up for a model that makes no call, held against how the folder was made."""

import re
from datetime import date

import pytest
from chat_support import Scripted
from files import write
from routing_support import INVOICES, MAILS, YEAR, asked, shown, with_household


@pytest.fixture
def rag(rag, folder):
    return with_household(rag, folder)


def test_a_plain_question_takes_one_request_and_the_model_knows_the_day_and_the_folders(rag):
    answer = rag.agent(model=(model := Scripted("Otter [1]."))).ask("What is the wifi password?")
    system = model.prompts[0][0].content

    assert (answer.usage.requests, shown(answer)) == (1, ["house/wifi.md"])
    assert all(part in system for part in (str(date.today()), "invoices", "card(day date"))


def test_a_period_becomes_a_filter_and_the_model_sees_each_date(rag):
    answer = asked(rag, f"What did I decide in March {YEAR}?")
    assert f"{YEAR}-03-05.md, {YEAR}-03-05" in answer.steps[0][1].content


def test_a_period_gives_as_many_passages_as_are_asked_for(rag):
    model = Scripted("Done.", forms={"wants": "fact", "of": []}, context=100_000)
    answer = rag.agent(model=model, k=14).ask(f"What matter came up in {YEAR}?")
    assert sum(s.dated.startswith(str(YEAR)) for s in answer.steps[0][1].sources) >= 14


@pytest.mark.parametrize(("wants", "choose"), [("newest", max), ("oldest", min)])
def test_the_newest_of_a_kind_is_chosen_by_its_date(rag, wants, choose):
    _, number = choose((m, n) for n, (sender, m) in enumerate(MAILS) if "Bank" in sender)
    answer = asked(rag, f"The {wants} letter from the bank?", {"wants": wants, "of": ["from bank"]})
    assert shown(answer) == [f"inbox/{number}.eml"]


def test_mail_is_counted_by_its_sender_and_not_by_the_names_in_it(rag):
    total = MAILS.count(("Anna Berg", 5))
    wish = {"wants": "count", "of": ["emails from Anna"]}
    answer = asked(rag, f"How many emails from Anna in May {YEAR}?", wish, reply=f"It is {total}.")

    assert f"There are {total} documents" in answer.steps[0][1].content
    assert len(shown(answer)) == total > 1
    assert "unverified" not in answer.text


def test_a_figure_is_taken_from_every_document_and_code_compares_and_adds(rag):
    wish = {"wants": "figures", "of": ["invoices"], "above": 500, "below": 777}
    answer = asked(rag, "Which invoices were over 500?", wish)
    over = {uri: total for uri, total in INVOICES.items() if total > 500}

    assert shown(answer) == sorted(over, key=over.get, reverse=True)
    assert f"sum is {sum(over.values())}." in answer.steps[0][1].content
    assert {source.uri for source in answer.sources} == set(over)
    assert answer.usage.requests == 3  # What is wanted, the first invoice, and the answer.
    assert "The model picked the figures out of 14 documents in invoices/." in answer.warnings


def test_a_list_that_the_answer_cuts_is_added_whole_and_stored(rag):
    limit = sorted(INVOICES.values())[-3]
    over = {uri.partition("/")[2]: n for uri, n in INVOICES.items() if n >= limit}
    question, wish = f"Invoices of at least ${limit}?", {"wants": "fact", "of": ["invoices"]}
    whole = ", ".join(map(str, over.values()))
    cut = asked(rag, question, wish, reply=f"Only {limit}.")

    assert dict(re.findall(r"- (\S+),.*: (\d+)", cut.text)) == {k: str(n) for k, n in over.items()}
    assert rag.sessions.get(cut.session).turns[0].answer == cut.text
    assert asked(rag, question, wish, reply=whole).text == whole


def test_a_sum_outlasts_the_passages_that_do_not_fit(rag):
    def filling(prompt, schema):
        if "wants" in schema["properties"]:
            return {"wants": "figures", "of": ["invoices"]}
        return {"figure": re.findall(r"\$(\d+)", prompt[-1].content)[-1]}

    model = Scripted("Done.", forms=filling, context=1200)
    answer = rag.agent(model=model, builtin_tools=["search", "list_documents"], prompt="Be brief.")
    [*_, (_, result)] = answer.ask("What do the invoices come to?").steps
    assert len(result.sources) < len(INVOICES)
    assert f"sum is {sum(INVOICES.values())}." in result.content


def test_code_compares_the_sums_of_two_kinds_and_goes_by_their_metadata(rag):
    fees = {"gas": [120, 95, 210], "water": [300, 101]}
    for kind, amounts in fees.items():
        for n, amount in enumerate(amounts):
            text = f"Statement\nTo pay: ${amount}\nLate fee: $15"
            rag.add(f"{kind}/{n}.txt", text, metadata={"state": "overdue" if n else "settled"})
    wish = {"wants": "comparison", "of": ["gas", "water"]}

    def forms(prompt, schema):
        if "wants" in schema["properties"]:
            return wish
        return {"figure": schema["properties"]["figure"]["anyOf"][0].get("const")}

    def told(question):
        return rag.agent(model=Scripted("Done.", forms=forms)).ask(question).steps[-1][1].content

    assert "in gas/ have the highest sum, by 24." in told("Did I pay more for gas or for water?")
    assert "by 204." in told("Is more overdue for gas or for water?")


def test_words_that_name_no_kind_do_not_have_every_document_read(rag):
    answer = asked(rag, "Who owes me zlotys?", {"wants": "figures", "of": ["zlotys"]})
    assert [call.name for call, _ in answer.steps] == ["search"]


@pytest.mark.parametrize("spelling", ["%d %B %Y", "%b %d, %Y", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"])
def test_files_with_no_date_of_their_own_go_by_the_day_at_their_head(rag, folder, spelling):
    days = {"a": (2, 10), "b": (5, 3), "c": (5, 28), "d": (11, 5)}
    texts = {n: f"Receipt\nDate: {date(YEAR, *day):{spelling}}" for n, day in days.items()}
    texts[f"{YEAR}-01-02"] = texts["d"]  # Its name has a date, and that holds.
    write(folder, {f"receipts/{n}.txt": text for n, text in texts.items()})
    rag.ingest(folder, uri_prefix="")

    def names(question, wants):
        return [
            uri[9:-4] for uri in shown(asked(rag, question, {"wants": wants, "of": ["receipts"]}))
        ]

    assert names(f"Which receipts are of May {YEAR}?", "all") == ["c", "b"]
    assert names("The latest receipt?", "newest") == ["d"]
    assert names(f"Is there a receipt of February {YEAR}?", "fact")[0] == "a"


def test_a_day_that_can_be_read_in_two_ways_is_not_guessed(rag, folder):
    write(folder, {"receipts/a.txt": f"Receipt\nDate: 03/05/{YEAR}"})
    rag.ingest(folder, uri_prefix="")
    answer = asked(rag, "The latest receipt?", {"wants": "newest", "of": ["receipts"]})
    assert answer.steps[0][1].sources[0].dated > f"{YEAR}-12-31"


def test_a_folders_name_means_every_folder_of_that_name_and_namesakes_are_told_apart(rag):
    totals = {"north": 310, "south": 455}
    for site, total in totals.items():
        rag.add(f"{site}/quotes/roof.txt", f"Total due: ${total}")
    answer = asked(rag, "What do the quotes add up to?", {"wants": "figures", "of": ["quotes"]})
    assert "sum is 765." in (told := answer.steps[0][1].content)
    assert "Highest: south/quotes/roof.txt" in told and "] north/quotes/roof.txt" in told


def test_a_word_may_be_a_value_of_only_some_documents_of_a_kind(rag):
    for n, boat in enumerate(["Otter", "Heron", "Otter", "Heron"]):
        text = f"{'Repairs. ' * (boat == 'Otter')}Total due: ${10 ** (n + 1)}"
        rag.add(f"repairs/{n}.md", text, metadata={"boat": boat})
    answer = asked(rag, "Repairs to Heron in all?", {"wants": "figures", "of": ["Heron repairs"]})
    assert "sum is 10100." in answer.steps[-1][1].content


def test_an_extreme_among_short_documents_reads_them_all(rag):
    for n in range(6):
        rag.add(f"{n}.txt", f"Thank you for your donation.\nTotal due: ${100 + n % 5 * 11}")
    answer = asked(rag, "Who gave the biggest donation?", {"wants": "fact", "of": ["donation"]})
    assert "Highest: 4.txt" in answer.steps[-1][1].content


def test_a_kind_that_the_model_calls_a_date_is_read_from_the_question(rag):
    answer = asked(
        rag, "On what date is the first diary note?", {"wants": "newest", "of": ["date"]}
    )
    assert shown(answer)[0] == f"diary/{YEAR}-02-11.md"


def test_a_name_that_the_model_leaves_out_narrows_the_kind(rag):
    answer = asked(rag, "Which diary notes are on Dutch?", {"wants": "all", "of": ["diary notes"]})
    assert shown(answer) == [f"diary/{YEAR}-04-20.md"]


def test_a_summary_of_a_day_is_of_that_days_documents(rag):
    answer = asked(rag, f"What did I decide on 5 March {YEAR}?", {"wants": "summary", "of": ["x"]})
    assert shown(answer)[0] == f"diary/{YEAR}-03-05.md"


def test_a_question_about_now_gets_the_newest_passage_first(rag):
    rag.add(f"{YEAR}-07-04.md", "The gate code is now 4471.")
    rag.add(f"{YEAR}-10-09.md", "New padlock on the gate, with the code 9026.")
    names = shown(asked(rag, "What is the gate code now?"))
    assert names.index(f"{YEAR}-10-09.md") < names.index(f"{YEAR}-07-04.md")


def test_a_document_that_was_read_and_not_shown_takes_the_answer_with_it(rag):
    wish = {"wants": "figures", "of": ["invoices"], "above": 500}
    answer = asked(rag, "Which invoices were over 500?", wish)
    rag.documents.delete(min(INVOICES, key=INVOICES.get))
    assert rag.sessions.get(answer.session).turns[0].status == "withheld"
