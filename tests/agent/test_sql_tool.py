"""The `sql` tool gives a model's query to the guard, which tests/storage/test_queries.py tests."""

from chat_support import Scripted, call

PER_TEAM = "select metadata->>'team' as team, count(*) from documents group by 1 order by 1"


def test_it_counts_on_the_clients_own_connection(rag):
    for number, team in enumerate(["ops", "ops", "legal"]):
        rag.add(f"note{number}", f"Note {number}.", metadata={"team": team})
    model = Scripted(call("sql", query=PER_TEAM), "Ops has 2 and legal has 1.")

    *_, (_, result) = rag.agent(model=model, tools=["sql"]).ask("How many per team?").steps

    assert "team | count\nlegal | 1\nops | 2" in result.content
