"""The `sql` tool gives a model's query to the guard, which tests/storage/test_queries.py tests."""

from chat_support import Scripted, call

PER_TEAM = "select metadata->>'team' as team, count(*) from documents group by 1 order by 1"


def test_it_counts_on_the_clients_own_connection(rag):
    for number, team in enumerate(["ops", "ops", "legal"]):
        rag.add(f"note{number}", f"Note {number}.", metadata={"team": team})
    model = Scripted(call("sql", query=PER_TEAM), "Ops has 2 and legal has 1.")

    *_, (_, result) = rag.agent(model=model, tools=["sql"]).ask("How many per team?").steps

    assert "team | count\nlegal | 1\nops | 2" in result.content


def test_queries_may_run_under_a_login_of_their_own(rag, url, postgres):
    rag.add("note", "A note.")
    rag.grant(reader := postgres.role())

    def result(role):
        model = Scripted(call("sql", query="select count(*) from documents"), "Done.")
        agent = rag.agent(model=model, sql_url=postgres.as_role(url, role))
        return agent.ask("How many?").steps[-1][1]

    assert result(reader).artifact == [{"count": 1}]
    assert result(postgres.role()).failed
