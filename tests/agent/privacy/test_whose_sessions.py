"""A session is its asker's alone: a role's, a user's and a tenant's."""

import json

import pytest
from chat_support import Scripted
from privacy_support import OWN_ROWS, ask, parrot, readable, shown, words

import ragsql
from ragsql.agent.conversation import NOT_KEPT


@pytest.mark.parametrize("by", ["itself", "another table"])
def test_tenants_that_name_no_user_share_nothing_and_each_resumes(by, tickets, sql, rag):
    sql(f"""create table tenants as select unnest('{{north,south}}'::text[]) as tenant;
            alter table tenants enable row level security;
            create policy own on tenants using ({OWN_ROWS});
            grant select on tenants to public""")
    app = tickets(OWN_ROWS if by == "itself" else "tenant in (table tenants)")
    rag.collections.create("manual", embedder="openai:m-8")
    rag.add("a", "Herons.", "manual")
    rag.grant(app.info.user, "manual")
    client = ragsql.connect(app)
    ask(client, parrot, question="Merger?")
    ask(client, parrot, session="merger", question="Merger?", collection="manual")

    for other in ("south", ""):
        app.execute(f"set app.tenant = '{other}'")
        assert "merger" not in (shown(client) + readable(app) + ask(client)[1]).lower()
        assert [turn.turn for turn in client.sessions.get("help").turns] == [1]
        client.sessions.delete("help")
    app.execute("set app.tenant = 'north'")
    assert "Merger?" in ask(client)[1]


HELPERS = """
    create function tenant_now() returns text return current_setting('app.tenant');
    create view tenant_view as select current_setting('app.tenant');
    create view outer_view as select tenant_now();
    create table members as select unnest('{north,south}'::text[]) as tenant;
    alter table members enable row level security;
    create policy own on members using (tenant = tenant_now());
    grant select on tenant_view, outer_view, members to public;
    create function my_org() returns text return tenant_now();
    create function "My Org"(depth integer) returns text stable language plpgsql as $$
    begin  -- It doesn't execute anything.
        return case when depth = 0 then PUBLIC.MY_ORG() else public."My Org"(depth - 1) end;
    end $$;
    create function by_view() returns text stable set search_path = public
    language sql as 'table outer_view';
    create function by_table() returns text stable language sql as 'table public.members';
    create function setting(name text) returns text return current_setting('app.' || name);
    create function computed() returns text return setting('tenant');
    create function shown(out tenant text) language plpgsql as $$
    begin show app.tenant into tenant; end $$;
    create function dynamic(out tenant text) stable language plpgsql as $$
    begin execute 'select public.tenant' || '_now()' into tenant; end $$"""


@pytest.mark.parametrize("policy", ["tenant = tenant_now()", "tenant in (table tenant_view)"])
def test_a_policy_with_a_function_or_a_view_keeps_no_chat_without_a_user(policy, tickets, sql):
    sql(HELPERS)
    client = ragsql.connect(tickets(policy))
    *events, answer = client.agent("help", model=Scripted(parrot)).stream("Otters?")
    assert NOT_KEPT in events and answer.text == "Seen: zq1x"
    assert client.sessions.list() == []
    assert sql("select status from ragsql._turns") == [("done",)]


@pytest.mark.parametrize(
    "policy",
    [
        "tenant = current_setting('app.' || 'tenant')",
        "tenant = computed() or current_setting('app.is_admin', true) = 'on'",
        "tenant = dynamic()",
        "tenant = shown()",
    ],
)
def test_a_policy_that_may_read_anything_keeps_no_chat_without_a_tenant(policy, tickets, sql):
    sql(HELPERS)
    app = tickets(policy)
    client = ragsql.connect(app).scoped(user="ann")
    assert NOT_KEPT in list(client.agent("help", model=Scripted(parrot)).stream("Merger?"))
    app.execute("set app.tenant = 'south'")
    assert "Merger?" not in shown(client) + ask(client)[1]

    south, north = (client.scoped(tenant=each, allows_shared=True) for each in ("south", "north"))
    ask(south, question="Merger?")
    assert "Merger?" in ask(south)[1]
    assert "Merger?" not in shown(north) + ask(north)[1]
    client.sessions.delete(user="ann")
    assert sql("table ragsql._turns") == []


@pytest.mark.parametrize(
    "policy",
    [
        OWN_ROWS,
        "tenant = tenant_now()",
        "tenant in (table tenant_view)",
        "tenant in (table outer_view)",
        'tenant = "My Org"(2)',
        "tenant = by_view()",
        "tenant = by_table()",
    ],
)
def test_users_of_one_name_in_two_tenants_share_nothing(policy, tickets, sql, rag):
    sql(HELPERS)
    client = ragsql.connect(app := tickets(policy))
    app.execute("set ragsql.app_user = '17'")
    ask(client, question="Merger?")
    app.execute("set app.tenant = 'south'")
    assert "Merger?" not in ask(client)[1] + shown(client) + str(client.sessions.list(user="17"))
    app.execute("set app.tenant = 'north'")
    assert "Merger?" in ask(client)[1]
    assert sorted(each["turns"] for each in rag.sessions.list(all_users=True)) == [1, 2]

    client.sessions.delete("help", user="17")
    ask(client)
    assert len(sql("table ragsql._turns")) == 2
    with app.transaction():
        client.sessions.delete(user="17")
        assert app.execute("show ragsql.every_tenant").fetchone() == ("",)
    assert sql("table ragsql._turns") == []


def test_a_renewed_web_token_keeps_its_sessions(tickets):
    app = tickets("tenant = current_setting('app.claims')::json ->> 'tenant'")
    client = ragsql.connect(app)
    for tenant, expiry, turns in (("north", 1, 1), ("north", 2, 2), ("south", 2, 1)):
        app.execute(f"set app.claims = '{json.dumps({'tenant': tenant, 'exp': expiry})}'")
        ask(client)
        assert len(client.sessions.get("help").turns) == turns


@pytest.mark.parametrize("user", ["", "17"])
def test_tenants_share_no_question_while_a_collection_is_closed(user, tickets, rag):
    client = ragsql.connect(app := tickets())
    app.execute(f"set ragsql.app_user = '{user}'")
    rag.unfollow()
    ask(client, question="Merger?")
    app.execute("set app.tenant = 'south'")
    assert "Merger?" not in shown(client) + ask(client)[1]


@pytest.mark.parametrize("role", ["current_user", "session_user"])
def test_a_policy_on_the_role_alone_needs_no_user(role, tickets):
    client = ragsql.connect(tickets(f"tenant not in ({role}, 'execute')"))
    ask(client, question="Merger?")
    assert "Merger?" in ask(client)[1]


def test_a_session_keeps_its_scope(notes, rag, cli, mock_server):
    ask(rag, where="team = 'south'", question="Merger?")
    sent, prompts = ask(rag)
    assert sent == {"zq3x"} and "Merger?" in prompts
    mock_server.models = set()
    assert words(cli("ask", "Otters?", "--session", "help").output) == {"zq3x"}

    sent, prompts = ask(rag, where="team = 'north'")
    assert sent == {"zq1x", "zq2x"} and "Merger?" not in prompts
    with pytest.raises(ragsql.UsageError, match="several scopes"):
        ask(rag)


def test_a_role_has_its_sessions_after_a_restore_and_none_of_a_dropped_namesake(
    notes, rag, sql, login, postgres, url, new_database, tmp_path
):
    kept, dropped, absent = roles = [postgres.role() for _ in range(3)]
    rag.grant("public")
    for role in roles:
        with ragsql.connect(postgres.as_role(url, role)) as client:
            ask(client)

    def counts(address):
        for role in roles:
            with ragsql.connect(postgres.as_role(address, role)) as client:
                yield len(words(shown(client)))

    def make(role):
        postgres.run(f"create role {role} login password '{login().info.password}'")

    postgres.run(f"drop role {dropped}")
    make(dropped)
    assert list(counts(url)) == [3, 0, 3]

    ragsql.Admin(url).backup(tmp_path / "backup")
    postgres.run(f"drop role {kept}, {absent}")
    make(kept)
    ragsql.Admin(restored := new_database()).restore(tmp_path / "backup")
    make(absent)
    assert list(counts(restored)) == [3, 0, 3]


def test_sessions_are_deleted_by_user_and_by_age(notes, rag, sql, cli, login):
    app = login()
    rag.grant(role := app.info.user)
    client = ragsql.connect(app)
    for user in ("ann", "bob", "cy", ""):
        app.execute(f"set ragsql.app_user = '{user}'")
        for session in ("old", "new"):
            ask(client, session=session)
    ask(rag, session="old")
    sql("update ragsql._turns set started_at = now() - interval '40 days' where session = 'old'")

    def left():
        listed = json.loads(cli("sessions", "list", "--all-users", "--json").stdout)
        return sorted((s["user"], s["session"]) for s in listed if s["role"] == role)

    assert len(left()) == 8 and "ann" in cli("sessions", "list", "--all-users").stdout
    with pytest.raises(ragsql.Error, match="may not see every user"):
        client.sessions.list(all_users=True)
    with app.transaction():
        assert client.sessions.delete(user="cy") == 2
        assert {s["user"] for s in client.sessions.list()} == {role}
    for arguments in ([], ["--all-users"], ["--older-than", "5m"], ["--user", ""]):
        assert cli("sessions", "delete", "--yes", *arguments).exit_code == 2
    asked = cli("sessions", "delete", "--user", "ann").stderr
    assert '2 sessions with their 2 turns, and any logged searches of "ann"' in asked
    cli("sessions", "delete", "--user", "ann", "--yes")
    cli("sessions", "delete", "new", "--user", role, "--yes")
    assert "--all-users" in cli("sessions", "delete", "--older-than", "30", "--yes").stderr
    assert rag.sessions.list() == []
    cli("sessions", "delete", "--older-than", "6w", "--all-users", "--yes")
    assert left() == [("bob", "new"), ("bob", "old"), (role, "old")]
    cli("sessions", "delete", "--older-than", "30 days", "--all-users", "--yes")
    assert left() == [("bob", "new")]
