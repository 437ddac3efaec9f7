"""Whatever an app does to a ticket's tables, what ragsql shows and keeps is checked against them.

Each text holds a word of its own, so a word that turns up tells which version of which row it was.
"""

import random

import psycopg
import pytest
from embedding_support import assert_statistics_equal_a_recount
from psycopg.types.json import Jsonb
from test_drawn import WORD, readable_words

import ragsql

SETUP = """
    select ragsql.create_collection('notes', 'openai:m-8', 8);
    create sequence words;
    create function word() returns text return 'qz' || nextval('words') || 'x';
    create table tickets (id integer primary key, body text, is_draft boolean default false);
    create table comments (id serial primary key, body text, is_hidden boolean default false,
                           ticket_id int references tickets on delete cascade on update cascade);
    create index on comments (ticket_id);
    create table tags (id integer primary key, name text);
    create table tagged (ticket_id integer, tag_id integer) partition by list (tag_id);
    create index on tagged (ticket_id);
    create table tagged_all partition of tagged default;
    insert into tags select n, word() from generate_series(0, 2) as n"""
OPTIONS = {
    "columns": {
        "thread": """select string_agg(body, ' ' order by id) from comments
                     where ticket_id = t.id and not is_hidden""",
        "tags": """array(select name from tags join tagged on tag_id = id
                         where ticket_id = t.id order by name collate "C")""",
    },
    "watch": {
        "comments": "ticket_id",
        "tagged": "ticket_id",
        "tags": "select ticket_id from tagged where tag_id = r.id",
    },
    "where": "not t.is_draft",
    "formats": {"body": "html"},
}
PAGE = "'<p>Otter <b>' || word() || '</b></p><script>qz0x</script>'"
COMMENT = "insert into comments (ticket_id, body) select id, word() from tickets"
WRITES = {
    f"insert into tickets select n, {PAGE} from generate_series({{id}}, {{id}} + 2) as n "
    "on conflict do nothing": 5,
    f"update tickets set body = {PAGE} where id = {{id}}": 2,
    "update tickets set is_draft = not is_draft where id = {id}": 2,
    "update tickets set id = {other} where id = {id} "
    "and {other} not in (select id from tickets)": 1,
    "delete from tickets where id = {id}": 1,
    COMMENT + " where id >= {id}": 6,
    "update comments set body = word() where id % 3 = {tag}": 2,
    "update comments set is_hidden = not is_hidden where id % 6 = {id}": 2,
    "update comments set ticket_id = t.id from tickets t where t.id = {id} "
    "and comments.id % 3 = {tag}": 2,
    "delete from comments where id % 6 = {id}": 3,
    "insert into tagged values ({id}, {tag})": 3,
    "delete from tagged_all where ticket_id = {id}": 1,
    "update tags set name = word() where id = {tag}": 2,
}
UNSEEN = [
    "truncate comments",
    "truncate tagged_all",
    "truncate tickets cascade",
    "alter table comments alter body type text using word()",
    "alter table comments disable trigger user; delete from comments where id % 2 = 0; "
    "alter table comments enable trigger user",
    "alter table tagged detach partition tagged_all; delete from tagged_all where tag_id = 1; "
    "alter table tagged attach partition tagged_all default",
    "insert into tags select n, word() from generate_series(3, 300) as n; "
    "delete from tags where id > 2",
    "insert into tagged select n, 0 from generate_series(9, 300) as n; "
    "update tags set name = word(); delete from tagged where ticket_id >= 9",
]
SHOWN = "select uri, content, metadata -> 'tags' from ragsql.documents"


class Desk:
    def __init__(self, seed, owner, superuser, other, login):
        self.chance, self.owner = random.Random(seed), owner
        self.superuser, self.other = superuser, other
        self.options = OPTIONS
        owner.execute(SETUP)
        self.follow()
        self.reader = login(
            "select ragsql.grant_access('{role}', 'notes')",
            "grant select on all tables in schema public to {role}",
        )

    def documents(self):
        """The oracle: each ticket's words and tags."""
        tickets, comments, tags, tagged = (
            self.superuser.execute(f"table {name} order by 1").fetchall()
            for name in ("tickets", "comments", "tags", "tagged")
        )
        return {
            str(id): (
                WORD.findall(body)[:1]
                + [
                    text
                    for _, text, is_hidden, ticket in comments
                    if ticket == id and not is_hidden
                ],
                sorted(dict(tags)[tag] for ticket, tag in tagged if ticket == id),
            )
            for id, body, is_draft in tickets
            if not (is_draft and self.options["where"])
        }

    def shown(self, role, query=SHOWN):
        rows = role.execute(query).fetchall()
        assert "<" not in str(rows) and len({uri for uri, *_ in rows}) == len(rows)
        return {uri: (WORD.findall(content), tags) for uri, content, tags in rows}

    def statement(self):
        numbers = {key: self.chance.randrange(6) for key in ("id", "other")}
        [statement] = self.chance.choices([*WRITES], WRITES.values())
        return statement.format(tag=self.chance.randrange(3), **numbers)

    # What an app does -------------------------------------------------------------------------

    def follow(self):
        call = "select ragsql.follow_table('tickets', 'notes', '{body,thread}', null, '{tags}', %s)"
        self.owner.execute(call, [Jsonb(self.options)])

    def change_the_condition(self):
        self.options = OPTIONS | {"where": None if self.options["where"] else OPTIONS["where"]}
        self.follow()

    def write(self):
        before, statement = self.documents(), self.statement()
        is_replica = self.chance.random() < 0.1 and "tickets" not in statement.split()[:3]
        level = self.chance.choice(["read committed"] * 3 + ["repeatable read", "serializable"])
        with self.superuser.transaction(force_rollback=self.chance.random() < 0.1):
            self.superuser.execute(f"""
                set transaction isolation level {level};
                set local session_replication_role = {"replica" if is_replica else "origin"};
                {statement}""")
        if not is_replica and level != "serializable":
            changed = {uri for uri, now in self.documents().items() if before.get(uri) != now}
            assert changed <= self.found(self.reader).keys(), statement

    def race(self):
        """Two transactions take turns, and a worker may run while the second is open."""
        ticket = f" where id = {self.chance.randrange(6)}"
        self.other.execute(self.chance.choice([COMMENT + ticket, "update tags set name = word()"]))
        self.owner.execute(COMMENT + ticket)
        self.owner.execute("insert into tagged select id, 0 from tickets" + ticket)
        self.owner.execute("delete from comments where id = (select min(id) from comments)")
        self.check()
        if self.chance.random() < 0.5:
            with self.superuser.transaction():
                self.superuser.execute("set local lock_timeout = '50ms'")
                take = (
                    "select ragsql._take_rows(ragsql._collection('notes'), 9, true, false, false)"
                )
                try:
                    with self.superuser.transaction():
                        for _ in range(3):
                            self.superuser.execute(take)
                except psycopg.errors.LockNotAvailable:
                    pass  # The open write has relabelled a document.
        self.other.commit()

    def write_unseen(self):
        self.owner.execute(statement := self.chance.choice(UNSEEN))
        self.check()
        if "trigger" in statement:
            self.follow()

    def work(self):
        assert ragsql.connect(self.owner).drain().failed == []
        documents = self.documents()
        stored = self.shown(self.superuser, SHOWN.replace("documents", "_documents"))
        assert stored == self.shown(self.reader) == documents
        assert readable_words(self.superuser, "r") == set(WORD.findall(str(documents)))
        assert self.owner.execute(
            "select problem, waiting from ragsql.collection_status"
        ).fetchall() == [(None, 0)]
        assert_statistics_equal_a_recount(self.superuser, "notes")

    # What must hold after each step -----------------------------------------------------------

    def found(self, role):
        search = """select uri, content, metadata -> 'tags'
                    from ragsql.search('otter', 'notes', 100, mode => 'keyword')"""
        return self.shown(role, search)

    def check(self):
        role, documents = self.chance.choice([self.reader, self.owner]), self.documents()
        for uri, shown in self.shown(role).items():
            assert shown == documents.get(uri)
        for uri, (words, tags) in self.found(role).items():
            assert (words, tags) == (documents[uri][0][: len(words)], documents[uri][1])


@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_app_does(seed, postgres, url, login, connection, rag, embedding_server):
    with postgres.superuser(url) as superuser, psycopg.connect(url) as other:
        desk = Desk(seed, connection, superuser, other, login)
        steps = {
            desk.write: 14, desk.race: 2, desk.write_unseen: 2, desk.change_the_condition: 0.5,
            desk.work: 3,
        }  # fmt: skip
        for step in [*desk.chance.choices([*steps], steps.values(), k=50), desk.work]:
            step()
            desk.check()
