-- Writes to the tables that a collection watches.
--
-- Such a write leaves a change that only names a document, since a concurrent one may alter that
-- document too. A worker then reads it from the tables. If a select gives the keys, the change
-- holds the `watched` row instead, and the worker runs the select: it sees links that were made
-- meanwhile.

-- For each watched table's token, what its triggers need. They take the `key` column as a uri only
-- if equal keys have equal texts.
create or replace function ragsql._watches(c ragsql._collections) returns jsonb
language plpgsql stable set search_path from current as $$
declare
    alike constant jsonb := '{"smallint": 1, "integer": 1, "bigint": 1, "uuid": 2,
                              "text": 3, "character varying": 3}';
begin
    return (
        select coalesce(jsonb_object_agg(_watch_token(c, t.name), jsonb_build_object(
            'name', t.name, 'copied', notes -> 'copied',
            'read', case when not (notes -> 'is_opaque')::boolean and not exists (
                select from pg_attribute  -- A trigger is given no value of a virtual column.
                where attrelid = relation and attname = any(columns) and attgenerated = 'v'
            ) then columns end,
            'key', (
                select min(attname) from pg_attribute, _source_columns(c) as key
                where attrelid = relation and attname = notes ->> 'key' and key_place is not null
                having count(*) = 1 and bool_and(
                    alike -> type::text = alike -> atttypid::regtype::text and not exists (
                        select from pg_collation
                        where oid in (collated, attcollation) and not collisdeterministic)))
        )), '{}')
        from _read_tables(c.follows) as t where is_watched);
end $$;

-- A query for the changes that a write to a watched table made, given relations with its old and
-- its new rows. An update of columns that nothing reads makes none.
create or replace function ragsql._watched_sql(watch jsonb, ids text, olds text, news text)
returns text
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    read constant text := case when watch -> 'read' = 'null' then ', r.*' else (
        select string_agg(format(', r.%I', name), '')
        from jsonb_array_elements_text(watch -> 'read') as name
    ) end;
    key constant text := watch ->> 'key';
begin
    return format($sql$
        select nextval(%L), uri, null::text, metadata, null::text, null::bigint, _unknown(),
               null::_part[], %L::text, null::text
        from (select distinct %s from %s as r) as touched(uri, metadata) where uri is not null
    $sql$, ids, case when key is null then watch ->> 'name' end, case
        when key is not null then format('r.%I::text collate "C", null::jsonb', key)
        else format($sql$ ''::text, (select to_jsonb(copied.*) from (select %s) as copied) $sql$, (
            select string_agg(format('r.%I', name), ', ')
            from jsonb_array_elements_text(watch -> 'copied') as name)) end,
        case when olds is null or news is null then coalesce(olds, news) else format($sql$(
            select changed.*
            from (select row_number() over () as "ragsql.place" %1$s from %2$s as r) as olds
            full join (select row_number() over () as "ragsql.place" %1$s from %3$s as r) as news
                using ("ragsql.place"),
            lateral (select * from (select olds.* union all select news.*) as two
                     where record_image_ne(olds.*, news.*) offset 0) as changed)
        $sql$, read, olds, news) end);
end $$;

-- Has a sweep follow, and until then has searches trust no related text.
create or replace function ragsql._call_for_sweep(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
begin
    execute format($sql$
        update %s set swept_stamp = null where true;
        update %s set stamp = null where true
    $sql$, c.upkeep, _source_object(c, 'bookmark'));
end $$;

-- A worker's step: replaces the next changes that hold watched rows by those that name documents.
-- Returns whether there were any.
create or replace function ragsql._name_touched(c ragsql._collections, size integer) returns boolean
language plpgsql set search_path from current set enable_seqscan = off set jit = off as $$
declare
    taken record;
    has_worked boolean := false;
begin
    for taken in execute format($sql$
        with taken as (
            delete from %1$s where id = any(array(
                select id from %1$s where uri = '' and watched is not null limit $1))
            returning watched, metadata)
        select watched, array_agg(metadata) as rows from taken group by watched
    $sql$, c.changes) using size
    loop
        has_worked := true;
        begin
            execute format($sql$
                insert into %s (id, uri, fingerprint)
                select nextval(%L), uri, _unknown() from _touched_uris($1, $2, $3, null) as uri
            $sql$, c.changes, c.ids) using c, taken.watched, taken.rows;
        exception when data_exception or cardinality_violation or plpgsql_error
            or syntax_error_or_access_rule_violation
        then
            perform _call_for_sweep(c);
        end;
    end loop;
    return has_worked;
end $$;
