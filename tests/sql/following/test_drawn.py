"""Whatever an app does to its table, what ragsql shows and keeps is checked against that table.

Each text holds a word of its own, so a word that turns up tells which version of which row it was.
"""

import random
import re

import psycopg
import pytest
from chat_support import Scripted, quoting, search
from embedding_support import assert_statistics_equal_a_recount
from psycopg.types.json import Jsonb

import ragsql

TENANTS = "north", "south"
WORD = re.compile(r"qz\d+x")
SETUP = """
    select ragsql.create_collection('notes', 'openai:m-8', 8);
    create sequence words; grant usage on words to public;
    create function word() returns text return 'Otter qz' || nextval('words') || 'x.';
    create type state as enum ('open', 'closed');
    create table notes (id integer, tenant text, body varchar(400000), state state default 'open',
                        views integer, constraint notes_key primary key (id) deferrable);
    alter table notes enable row level security, force row level security;
    create policy own on notes using (tenant = current_setting('app.tenant', true));
    select ragsql.follow_table('notes', 'notes', '{body}', metadata => '{state}')"""
# It fires before ragsql's, and rewrites the row, or deletes it and inserts it again.
APP_TRIGGER = """
    create or replace function meddle() returns trigger language plpgsql as $$
    begin {meddling}; return null; end $$;
    create or replace trigger meddle after insert or update on {table} for each row
    when (pg_trigger_depth() = 0) execute function meddle()"""
MEDDLING = [
    "update {table} set {body} = word() where id = new.id and tenant = new.tenant",
    "update {table} set {body} = 'Otter.' where id = new.id and tenant = new.tenant",
    """with gone as (delete from {table} where id = new.id and tenant = new.tenant returning *)
       insert into {table} (id, tenant, {body}) select id, tenant, word() from gone""",
    "null",
]
INSERT = """insert into {table} (id, tenant, {body})
            select n, '{tenant}', %s from generate_series({id}, {id} + %s) as n
            where n <> all('{taken}')"""
WRITES = {
    INSERT % ("word()", 2): 8,
    INSERT % ("word()", 220): 0.4,
    INSERT % ("repeat('Filler. ', 300) || word() || repeat(' ', 260000)", 0): 1,
    "update {table} set {body} = word() where id <= {id}": 4,
    "update {table} set {body} = regexp_replace({body}, 'Otter.*x.', word())": 2,
    "update {table} set state = enum_last(state) where id >= {id}": 2,
    "update {table} set state = enum_first(state), views = 1": 2,
    "update {table} set id = case id when {ids[0]} then {ids[1]} else {ids[0]} end "
    "where id in ({ids[0]}, {ids[1]})": 2,
    "delete from {table} where id <= {id}": 3,
    "delete from {table} where id > 12": 2,
    "truncate {table}": 0.3,
}


class App:
    def __init__(self, seed, postgres, url, login, connection):
        self.chance, self.owner = random.Random(seed), connection
        self.names = {"table": "notes", "body": "body"}
        self.uri = "id::text"
        self.has_hidden_changes = False  # Only a role that sees every row can mend those.
        connection.execute(SETUP)
        self.superuser = postgres.superuser(url)
        self.reader = login(
            "select ragsql.grant_access('{role}', 'notes')", "grant select on notes to {role}"
        )
        self.indexer = login(
            "select ragsql.grant_access('{role}', 'notes', 'write')",
            "grant select on notes to {role}",
            "create policy indexing on notes for select to {role} using (true)",
        )

    def rows(self):
        query = "select {uri}, {body}, state::text, tenant, id from {table}"
        found = self.superuser.execute(query.format(uri=self.uri, **self.names))
        return {uri: rest for uri, *rest in found}

    def words(self, *tenants):
        return set(WORD.findall(str([r[0] for r in self.rows().values() if r[2] in tenants])))

    # What an app does -------------------------------------------------------------------------

    def write(self):
        chance, before = self.chance, self.rows()
        tenant, is_replica = chance.choice(TENANTS), chance.random() < 0.15
        level = chance.choice(["read committed"] * 2 + ["repeatable read", "serializable"])
        own = [id for _, _, owner, id in before.values() if owner == tenant]
        statement = chance.choices([*WRITES], WRITES.values())[0].format(
            tenant=tenant,
            id=chance.randrange(10),
            ids=chance.sample(own, 2) if len(own) > 1 else [-1, -2],
            taken={row[3] for row in before.values()} or {},
            **self.names,
        )
        with self.superuser.transaction(force_rollback=chance.random() < 0.1):
            self.superuser.execute(f"""
                set transaction isolation level {level};
                set local session_replication_role = {"replica" if is_replica else "origin"};
                set local role {self.owner.info.user}; set local app.tenant = '{tenant}';
                {statement}""")
        changed = {uri: row for uri, row in self.rows().items() if before.get(uri) != row}
        is_small = len(before) + len(changed) < 30 and len(str([before, changed])) < 10000
        if changed and is_small and not is_replica:
            self.owner.execute(f"set app.tenant = '{tenant}'")
            assert {hit["uri"] for hit in self.find(self.owner, "otter")["hits"]} >= set(changed)

    def hand_over(self):
        self.run(f"update {{table}} set tenant = '{self.chance.choice(TENANTS)}' where id % 3 = 0")

    def add_a_trigger(self):
        self.run(APP_TRIGGER.replace("{meddling}", self.chance.choice(MEDDLING)), self.owner)

    def rename(self):
        kind, name = self.chance.choice(["table", "body"]), f"n{self.chance.randrange(10**9)}"
        self.run(f"alter table {{table}} rename {'{body}' * (kind == 'body')} to {name}")
        self.names[kind] = name
        self.add_a_trigger()

    def widen(self):
        self.run("alter table {table} alter {body} type text, drop views, add views integer")
        self.has_hidden_changes = True  # From varchar, it is another type.

    def write_unseen(self):
        label = f"s{self.chance.randrange(10**9)}"
        [(first,)] = self.superuser.execute("select enum_first(null::state)")
        follow = (
            "select ragsql.follow_table('{table}', 'notes', array['{body}'], null, '{{state}}')"
        )
        rekey = """alter table {table} drop constraint notes_key,
                   add constraint notes_key primary key (tenant, id) deferrable"""
        statement = self.chance.choice([
            f"alter type state rename value '{first}' to '{label}'",
            "alter table {table} alter id type bigint, alter {body} type text using word()",
            "alter table {table} disable trigger user; update {table} set {body} = word() "
            f"where id < 5; alter table {{table}} enable trigger user; {follow}",
            "alter table {table} drop state cascade; delete from {table} where id < 3; "
            f"alter table {{table}} add state state default '{first}'",
            rekey,
        ])  # fmt: skip
        self.run("drop trigger if exists meddle on {table};" + statement)
        self.run("alter table {table} alter state set default enum_first(null::state)")
        self.uri = "jsonb_build_array(tenant, id)::text" if statement == rekey else self.uri
        self.has_hidden_changes = True

    def chat(self):
        role, tenant = self.chance.choice([self.reader, self.owner]), self.chance.choice(TENANTS)
        role.execute(f"set app.tenant = '{tenant}'")
        if self.find(role, "otter") is not None:
            model = Scripted(search("otter"), quoting)
            ragsql.connect(role).agent("help", collection="notes", model=model).ask("Otter?")
            assert set(WORD.findall(str(model.prompts))) <= self.words(tenant)

    def work(self):
        sees_all = self.has_hidden_changes or self.chance.random() < 0.3
        self.owner.execute("reset app.tenant")
        assert ragsql.connect(self.indexer if sees_all else self.owner).drain().failed == []
        self.has_hidden_changes = False
        stored = self.superuser.execute(
            "select uri, content, metadata ->> 'state', digest is not null from ragsql._documents"
        )
        assert sorted(stored) == sorted((uri, *row[:2], True) for uri, row in self.rows().items())
        assert readable_words(self.superuser, "r") == self.words(*TENANTS)
        assert_statistics_equal_a_recount(self.superuser, "notes")

    def run(self, statement, role=None):
        (role or self.superuser).execute(statement.format(**self.names))

    # What must hold after each step -----------------------------------------------------------

    def find(self, role, query, **request):
        """None if the search says that it needs a worker."""
        request |= {"collection": "notes", "query": query, "mode": "keyword", "k": 100}
        try:
            return role.execute("select ragsql.find(%s)", [Jsonb(request)]).fetchone()[0]
        except psycopg.errors.ObjectNotInPrerequisiteState:
            assert self.has_hidden_changes
            return None

    def check(self):
        role, tenant = self.chance.choice([self.reader, self.owner]), self.chance.choice(TENANTS)
        role.execute(f"set app.tenant = '{tenant}'")
        rows = {uri: row for uri, row in self.rows().items() if row[2] == tenant}
        shown = role.execute("select uri, content, metadata ->> 'state' from ragsql.documents")
        shown = shown.fetchall()
        assert shown == [(uri, *rows[uri][:2]) for uri in dict.fromkeys(uri for uri, *_ in shown)]

        if found := self.find(role, "otter", metadata={"state": "closed"}, facets=["state"]):
            assert {rows[hit["uri"]][1] for hit in found["hits"]} <= {"closed"}
            assert set(WORD.findall(str(found))) <= self.words(tenant)
            assert found["matches"] <= sum(row[1] == "closed" for row in rows.values())

        others = self.words(*TENANTS) - self.words(tenant)
        if role is self.reader:
            assert not readable_words(role, "r", "v") & others
        if others and found:
            word = self.chance.choice(sorted(others))
            assert self.find(role, f"otter {word}") == self.find(role, "otter qz0x")


def readable_words(role, *kinds):
    """Those in all that it may select from, with the index's views asked for every word."""
    relations = role.execute(
        """select oid::regclass::text from pg_class
           where relnamespace = 'ragsql'::regnamespace and relkind = any(%s)
               and relname !~ '^_model' and has_table_privilege(oid, 'select')""",
        [list(kinds)],
    ).fetchall()
    role.execute("set ragsql.prefix = 'q'")
    query = " union all ".join(
        f"select (regexp_matches(t::text, '{WORD.pattern}', 'g'))[1] from {name} as t"
        for (name,) in relations
    )
    return {word for (word,) in role.execute(query)}


@pytest.mark.parametrize("seed", range(6))
def test_whatever_the_app_does(seed, postgres, url, login, connection, rag, embedding_server):
    app = App(seed, postgres, url, login, connection)
    steps = {
        app.write: 14, app.hand_over: 1, app.add_a_trigger: 1.5, app.rename: 0.7, app.widen: 0.3,
        app.write_unseen: 1, app.chat: 2, app.work: 3,
    }  # fmt: skip
    with app.superuser:
        for step in [*app.chance.choices([*steps], steps.values(), k=50), app.work]:
            step()
            app.check()
