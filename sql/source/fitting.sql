-- Testing that a document fits: that it is true of a row which the caller can select.

-- A query that gives a row if the caller sees one with the uri $1, the fingerprint $2 and the
-- tenant $3. An unknown fingerprint fits any version. A null tenant is anyone, and '' is nobody.
create or replace function ragsql._fitting_sql(c ragsql._collections) returns text
language plpgsql stable set search_path from current as $$
declare
    f constant record := _source_facts(c);
    layouts constant jsonb := _showing_layouts(c);
begin
    if f.source is null or f.fault is not null then
        return 'select true where false';
    end if;
    return format(  -- "is true" keeps the planner to the key's index.
        'select true from %s as t where %s and ($3 is null or (%s) is true) '
        'and ($2 operator(pg_catalog.=) %s or (%s)%s)',
        _qualified(f.source), (_key_sql(c, '$1')).equal, case when _has_tenants(c)
            then (_tenant_sql(c, $sql$nullif($3, '')$sql$)).test else 'true' end, _unknown(), (
        select string_agg('$2 operator(pg_catalog.=) ' || (_row_sql(c, layout)).fingerprint, ' or ')
        from jsonb_array_elements(layouts) as layout
        where _labels_of(layout) <@ array(
            select label from _source_columns(c) where name is not null)
    ), (select string_agg(format(' and (select ragsql._withheld_table(%L) is null)', layout), '')
        from jsonb_array_elements(layouts) as layout where layout ? 'watch'));
end $$;

create or replace function ragsql._fits(number integer, uri text, fingerprint bigint, tenant text)
returns boolean
language plpgsql stable set search_path from current as $$
declare
    query text;
    fits boolean;
begin
    select _fitting_sql(row(c.*)::_collections) into query
    from _readable_collections as c where id = number;
    execute coalesce(query, 'select false') into fits using uri, fingerprint, tenant;
    return fits is true;
end $$;

-- The test that the role can select a row with a uri, a fingerprint and a tenant, each as SQL. The
-- query runs as the caller, so the source's own policies apply. _fitting_N holds it ready, and is
-- used if the table still has the shape that it was written for: the planner asks _is_bound_N, and
-- drops the other branch unread. "offset 0" has it probe the key, not list every row.
create or replace function ragsql._fitting_test(
    c ragsql._collections,
    uri text default 'd.uri',
    fingerprint text default 'd.fingerprint',
    tenant text default 'null'
) returns text
language sql stable
return format(
    'case when %2$s() then exists (select from %3$s(%1$s) offset 0) '
    || 'else ragsql._fits(%4$s, %1$s) end',
    concat_ws(', ', uri, fingerprint, tenant), ragsql._source_object(c, 'is_bound'),
    ragsql._source_object(c, 'fitting'), c.id
);

-- The test that a document is true of such a row, and of the related tables too.
-- following/computed.sql has the functions. The caller's own look serves if a policy hides the row
-- from ragsql's owner.
create or replace function ragsql._row_test(
    c ragsql._collections, document text, tenant text default 'null'
) returns text
language sql stable
return format(
    case
        when ragsql._is_computed(c)
            then
                'case when %2$s then %3$s(%1$s.uri, %1$s.id, (select %4$s())) is not false '
                || 'or %5$s(%1$s.uri, %1$s.put_digest) else false end'
        else '%2$s'
    end,
    document, ragsql._fitting_test(c, document || '.uri', document || '.fingerprint', tenant),
    ragsql._source_object(c, 'is_current'), ragsql._source_object(c, 'doubt'),
    ragsql._source_object(c, 'matches')
);

-- For upkeep: the test that a document `d` has a row, and one that the layout keeps.
create or replace function ragsql._kept_test(c ragsql._collections) returns text
language sql stable
return ragsql._fitting_test(c) || case
    when c.follows ? 'where'
        then format(' and exists (%s)', ragsql._present_sql(c, 'd.uri'))
    else ''
end;

-- The test that no later write has a document `d`'s fingerprint: one that was undone, or one deep
-- in a long text.
create or replace function ragsql._newest_test(c ragsql._collections) returns text
language sql stable
return format(
    'not exists (select from %s as later where later.uri = d.uri '
    || 'and later.fingerprint = d.fingerprint and later.id > d.interim offset 0)', c.changes
);

-- Whether the role sees a row that every layout keeps, and of which neither a document nor a change
-- is true. Expressions may hide a few in any case, so with those it must be so of all. A search
-- waits for this, so it tries only the first rows, and is null if there may be others. It is also
-- null if the role can't run a `where`.
create or replace function ragsql._has_lost_rows(c ragsql._collections, out has boolean)
language plpgsql stable set search_path from current as $$
declare
    tried constant integer := 100;
begin
    execute format($sql$
        select case when bool_and(is_lost) or bool_or(is_lost) and not $2 then true
                    when count(*) < $1 and bool_or(is_lost) is not true then false end
        from (select %5$s as uri from %6$s as t where %7$s limit $1) as r, lateral (
            select octet_length(r.uri) <= _longest_key()
                and not exists (select from %1$s as d where d.uri = r.uri and %3$s offset 0)
                and not exists (select from %2$s as d where d.uri = r.uri and %4$s offset 0)
            offset 0) as row_is(is_lost)
    $sql$, c.documents, c.changes, _row_test(c, 'd'), _fitting_test(c),
        (_row_sql(c, c.follows)).uri, _source(c), (
        select string_agg(coalesce(layout #>> '{compiled,where}', 'true'), ' and ')
        from jsonb_array_elements(c.follows || coalesce(c.binding -> 'former', '[]')) as layout))
    into has using tried, _is_computed(c);
exception when data_exception or cardinality_violation or plpgsql_error
    or syntax_error_or_access_rule_violation
then
    return;
end $$;
