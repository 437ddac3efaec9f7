"""The `sql` tool gives a model's query to the guard, which tests/storage/test_queries.py tests."""

import pytest
from chat_support import Scripted, call

PER_TEAM = "select metadata->>'team' as team, count(*) from documents group by 1 order by 1"


def test_it_counts_on_the_clients_own_connection(rag):
    for number, team in enumerate(["ops", "ops", "legal"]):
        rag.add(f"note{number}", f"Note {number}.", metadata={"team": team})
    model = Scripted(call("sql", query=PER_TEAM), "Ops has 2 and legal has 1.")

    *_, (_, result) = rag.agent(model=model, tools=["sql"]).ask("How many per team?").steps

    assert "team | count\nlegal | 1\nops | 2" in result.content


@pytest.mark.parametrize(
    ("query", "records"),
    [
        ("select sum(paid) from plan", None),
        ("select item, avg(paid) from plan group by 1", None),
        ("with rent as (select * from plan where item = 'Rent') select count(*) from rent", None),
        ("select sum(paid) from plan where file = 'plan actual.csv'", [{"sum": 950}]),
        ("select sum(paid) from plan group by file order by 1", [{"sum": 900}, {"sum": 950}]),
        ("select sum(paid) from plan where file is not null", [{"sum": 1850}]),
        ("select max(paid) from plan", [{"max": 950}]),
        ("select sum(fee) from card", [{"sum": 3}]),
    ],
)
def test_it_adds_a_budget_to_what_was_spent_only_if_told_to(rag, query, records):
    rag.add("plan budget.csv", "Item,Paid\nRent,900")
    rag.add("plan actual.csv", "Item,Paid\nRent,950")
    rag.add("card-01.csv", "Shop,Fee\nCafe,1")
    rag.add("card-02.csv", "Shop,Fee\nCafe,2")
    model = Scripted(call("sql", query=query), "Done.")

    *_, (_, result) = rag.agent(model=model, tools=["sql"]).ask("Go on.").steps

    if records:
        assert result.artifact == records
    else:
        assert result.failed
        assert "more than one file: 'plan actual.csv', 'plan budget.csv'" in result.content


def test_queries_may_run_under_a_login_of_their_own(rag, url, postgres):
    rag.add("note", "A note.")
    rag.grant(reader := postgres.role())

    def result(role):
        model = Scripted(call("sql", query="select count(*) from documents"), "Done.")
        agent = rag.agent(model=model, sql_url=postgres.as_role(url, role))
        return agent.ask("How many?").steps[-1][1]

    assert result(reader).artifact == [{"count": 1}]
    assert result(postgres.role()).failed
