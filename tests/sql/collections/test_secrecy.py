"""What a role may not read makes no difference to anything that it can see, plans included."""

import json
import re

import psycopg
import pytest

import ragsql

# Of one size, on either side of each of the probes.
SECRETS = "bbbbbb", "yyyyyy"
PROBES = {
    "text": ["{} collate \"C\" >= 'm'", "{} >= any(array['m'])", "{} = 'bbbbbb'", "{} ~ '^b'"],
    "jsonb": ["{}::text ~ 'bbb'", """{} @> '{{"k": "bbbbbb"}}'"""],
    "halfvec": ["({}::real[])[1] > 0"],
}
COLUMNS = """
    select r.oid::regclass::text, quote_ident(attname), atttypid::regtype::text
    from pg_class as r join pg_attribute on attrelid = r.oid and attnum > 0 and not attisdropped
    where relnamespace = 'ragsql'::regnamespace and relkind in ('r', 'v', 'S') order by 1, attnum"""
# Each function, with the first secret for each text, and a forged row for a collection.
CALLS = """
    select format('select * from %s(%s)', p.oid::regproc, (
        select string_agg(case
            when type = 'ragsql._collections'::regtype then format('%L::ragsql._collections', (
                select jsonb_populate_record(c, '{"name": "bbbbbb", "embedder": "openai:bbbbbb-8",
                                                  "created_at": null}')
                from ragsql._collections as c where id = (select max(id) from ragsql._collections)))
            else format('%L::%s', case type when 'text'::regtype then 'bbbbbb'
                        when 'integer'::regtype then '1' when 'bigint'::regtype then '1'
                        when 'boolean'::regtype then 'true' end, type::regtype) end, ', ')
        from unnest(proargtypes::oid[]) as type))
    from pg_proc as p
    where pronamespace = 'ragsql'::regnamespace and prokind = 'f'
        and proname not in ('_rows_inserted', '_poll', '_oids')  -- PostgreSQL's own numbers.
    order by 1"""


def fill(url, secret, role, other_grant):
    with psycopg.connect(url, autocommit=True) as connection:
        rag = ragsql.connect(connection)
        rag.collections.create("open", embedder="openai:m-8")
        rag.add("otters", "Otters hold hands.", "open")
        if other_grant:
            rag.grant(role, "open")
        rag.collections.create(secret, embedder=f"openai:{secret}-8")
        for uri in (secret, f"{secret}2", f"{secret}3"):
            rag.add(
                uri, f"{uri}\n\n# {secret}\n\n{uri}", secret, title=secret, metadata={"k": secret}
            )
        connection.execute("select ragsql.put_document(%(s)s || 4, %(s)s, %(s)s)", {"s": secret})
        connection.execute("update ragsql._jobs set error = %s", [secret])
        connection.execute(
            """insert into ragsql._turns (session, turn, collection, question, answer, model)
               select %(s)s, turn, %(s)s, %(s)s, %(s)s, %(s)s from generate_series(1, 99) turn""",
            {"s": secret},
        )
        connection.execute(
            """insert into ragsql._quotes (turn_id, collection_id, uri, title, passage)
               select id, (ragsql._collection(%(s)s)).id, %(s)s, %(s)s, %(s)s from ragsql._turns""",
            {"s": secret},
        )
        for name in ("open", secret):
            rag.log.turn_on(name)
            connection.execute(
                """insert into ragsql._new_searches (collection, query, uris, app_user, tenant)
                   select %(c)s, %(s)s, array[%(s)s], %(s)s, %(s)s from generate_series(1, 99)""",
                {"c": name, "s": secret},
            )
        connection.execute("vacuum analyze")  # Or autovacuum would change the costs meanwhile.
        statements = [call for (call,) in connection.execute(CALLS)]
        for relation, column, kind in connection.execute(COLUMNS):
            if not relation.startswith(("ragsql._model_", "ragsql._migrations")):
                tests = [probe.format(column) for probe in PROBES.get(kind, [])]
                # A subquery runs only if a row gets as far as its test, and a plan says if it ran.
                later = f"{column} > (select max(x) from unnest(array['', 'a']) as x)"
                tests += [f"{test} and {later}" for test in tests if kind == "text"]
                statements += [f"select * from {relation} where {t}" for t in ("true", *tests)]
    return list(dict.fromkeys(statements))


def seen(connection, statement):
    """Its rows and its plan's estimates and counts, or its error."""
    explain = "explain (analyze, timing off, summary off, buffers off) "
    try:
        with connection.transaction(force_rollback=True):
            result = [connection.execute(prefix + statement).fetchall() for prefix in (explain, "")]
    except psycopg.Error as error:
        result = [error.sqlstate, error.diag.message_primary, error.diag.message_hint]
    text = json.dumps(result, default=lambda _: "a time", indent=0)
    text = text.replace(connection.info.dbname, "the database")
    times = r'\d{4}-\d\d-\d\d[ T][\d:.+]+|"(instant|date)": [\d.]+'
    return re.sub(times, "a time", text).split("\n")


@pytest.mark.parametrize("other_grant", [False, True], ids=["no grant", "another collection's"])
def test_two_secrets_of_one_size_look_the_same(
    other_grant, postgres, new_database, bare_template, embedding_server
):
    role, urls = postgres.role(), [new_database(bare_template) for _ in SECRETS]
    one, other = (fill(*pair, role, other_grant) for pair in zip(urls, SECRETS, strict=True))
    assert one == other
    assert len(one) > 500
    first, second = (psycopg.connect(postgres.as_role(url, role), autocommit=True) for url in urls)
    with first, second:
        # Each choice of plan is open to the role.
        for off in ("", "seqscan", "indexscan bitmapscan indexonlyscan", "hashjoin mergejoin"):
            for connection in (first, second):
                connection.execute(
                    ";".join(["reset all", *(f"set enable_{x} = off" for x in off.split())])
                )
            for statement in one:
                assert seen(first, statement) == seen(second, statement), statement


def test_with_no_grant_no_scan_of_a_collection_starts(rag, postgres, url):
    rag.add("a", "Otters.")
    with psycopg.connect(postgres.as_role(url, postgres.role())) as connection:
        for view in ("documents", "parents", "chunks"):
            plan = connection.execute(f"explain analyze table ragsql.{view}").fetchall()
            scans = [line for (line,) in plan if re.search(r" on _[a-z]+_\d", line)]
            assert scans
            assert all("never executed" in line for line in scans)
