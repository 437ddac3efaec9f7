-- The table that a collection follows, its source, and which documents that lets a role see.
--
-- All that depends on the source is in the schema ragsql_sources, so that the schema ragsql can be
-- restored without it. If those objects are gone, the collection is closed: nobody sees anything.

-- The name of one of them. sql/following/objects.sql says what each is.
create or replace function ragsql._source_object(c ragsql._collections, kind text) returns text
language sql immutable parallel safe
return 'ragsql_sources.' || kind || '_' || c.id::text;

-- The followed columns, by number, which stays the same when one is renamed.
create or replace function ragsql._source_columns(c ragsql._collections)
returns table (source regclass, number smallint)
language plpgsql stable set search_path from current as $$
begin
    return query
        select refobjid::regclass, refobjsubid::smallint from pg_depend
        where (classid, refclassid) = ('pg_rewrite'::regclass, 'pg_class'::regclass)
            and refobjsubid > 0 and objid = (
                select oid from pg_rewrite where ev_class = to_regclass(_source_object(c, 'rows')));
end $$;

create or replace function ragsql._source(c ragsql._collections) returns regclass
language sql stable
return (select f.source from ragsql._source_columns(c) as f limit 1);  -- noqa: RF03

-- Null if the collection is closed.
create or replace function ragsql._may_read_source(c ragsql._collections) returns boolean
language plpgsql stable set search_path from current as $$
begin
    return (
        select bool_and(has_column_privilege(source, number, 'select')
                        and has_schema_privilege(relnamespace, 'usage'))
        from _source_columns(c) join pg_class on oid = source);
end $$;

-- Whether upkeep can trust that a row which it does not find is gone.
create or replace function ragsql._sees_every_row(c ragsql._collections) returns boolean
language plpgsql stable set search_path from current as $$
declare
    source constant regclass := _source(c);
begin
    return coalesce(_may_read_source(c) and (not row_security_active(source) or (
        select bool_or(pg_get_expr(polqual, polrelid) = 'true') and bool_and(polpermissive)
        from pg_policy
        where polrelid = source and polcmd in ('r', '*') and exists (
            select from unnest(polroles) as role where role = 0 or pg_has_role(role, 'usage'))
    )), false);
end $$;

-- The test that a document `d` has a row which the role can select. The subquery runs as the
-- caller, so the source's own policies apply. "offset 0" has it probe the key, not list every row.
create or replace function ragsql._row_test(c ragsql._collections, uri text) returns text
language sql stable
return format('exists (select from %s(%s) offset 0)', ragsql._source_object(c, 'find'), uri);

-- The uris of the rows that a followed table shows the role, or null if there are more than `most`.
create or replace function ragsql._few_visible_uris(c ragsql._collections, most integer)
returns text[]
language plpgsql stable set search_path from current as $$
declare
    uris text[];
begin
    if row_security_active(_source(c)) then
        execute format('select array(select uri from %s limit $1)', _source_object(c, 'rows'))
            into uris using most + 1;
    end if;
    return case when cardinality(uris) <= most then uris end;
end $$;

-- Makes `test` the one policy of a followed collection's table. It guards against SQL that reads
-- the table directly. Writers, who do the upkeep, pass.
create or replace function ragsql._guard(c ragsql._collections, relation text, test text)
returns void
language plpgsql set client_min_messages = warning as $$
begin
    execute format($sql$
        alter table %1$s enable row level security;
        drop policy if exists followed_rows on %1$s;
        create policy followed_rows on %1$s using (
            case when (select has_table_privilege(%2$L::regclass, 'insert')) then true
            else %3$s end)
    $sql$, relation, c.documents, test);
end $$;

-- The same, for a table whose rows can be seen just when the row that they refer to can.
create or replace function ragsql._guard_by(
    c ragsql._collections, relation text, reference text, referred text
) returns void
language sql
return ragsql._guard(c, relation, format(
    'exists (select from %s as r where r.id = %s.%I offset 0)', referred, relation, reference
));

-- Closes a collection. The triggers and the documents' policy go with their functions.
create or replace function ragsql._drop_source_objects(c ragsql._collections) returns void
language plpgsql set search_path from current set client_min_messages = warning as $$
begin
    execute format('drop view if exists %s cascade; drop function if exists %s, %s cascade',
                   _source_object(c, 'rows'), _source_object(c, 'row'), _source_object(c, 'note'));
    perform _guard(c, c.documents, 'false');
    if not exists (select from pg_proc where pronamespace = to_regnamespace('ragsql_sources')) then
        drop schema if exists ragsql_sources;
    end if;
end $$;
