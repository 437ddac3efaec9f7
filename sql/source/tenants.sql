-- Which tenant's a followed row is. That is asked of the row each time, and stored nowhere.

create or replace function ragsql._has_tenants(c ragsql._collections) returns boolean
language sql immutable parallel safe
return c.follows ->> 'tenant' is not null;

-- The tenant of all that follows in a transaction. A request may also name its own.
create or replace function ragsql._set_tenant() returns text
language sql stable
return nullif(current_setting('ragsql.tenant', true), '');

-- The `type` that tenants are compared as, which has no length and is no domain. `test` is SQL that
-- says if a row `t` has the `tenant`, which is SQL for a text.
create or replace function ragsql._tenant_sql(
    c ragsql._collections, tenant text, out type text, out test text
)
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    col constant record := _tenant_column(c);
    base oid := col.type;
    operators regnamespace;
begin
    loop
        select format('%s.%I', typnamespace::regnamespace, typname), typbasetype, (
            select oprnamespace from pg_operator
            where (oprname, oprleft, oprright, oprnamespace) = ('=', t.oid, t.oid, typnamespace))
        into type, base, operators from pg_type as t where oid = base;
        exit when coalesce(base, 0) = 0;
    end loop;
    test := case when col.name is null then 'false' else format(
        't.%1$I::%2$s operator(%3$s.=) (%4$s::%2$s %5$s)',
        col.name, type, coalesce(operators::text, 'pg_catalog'), tenant,
        'collate ' || (pg_identify_object('pg_collation'::regclass, col.collated, 0)).identity) end;
end $$;

-- A tenant as its column's type writes it, so that '007' and '7' are one. Null if it can't be read.
create or replace function ragsql._written_tenant(
    c ragsql._collections, tenant text, out written text
)
language plpgsql stable set search_path from current as $$
declare
    type constant text := (_tenant_sql(c, null)).type;
    is_valid boolean;
begin
    if type is not null then
        -- As a constant, the type can't be mistaken for that of an earlier call.
        execute format('select pg_input_is_valid($1, %L)', type) into is_valid using tenant;
    end if;
    if is_valid then
        execute format('select _steady_text($1::%s)', type) into written using tenant;
    end if;
end $$;

-- A query that gives a row if the caller sees one with the uri $1 and the tenant $2, or if the
-- collection has no tenants. "is true" keeps the planner to the key's index.
create or replace function ragsql._tenancy_sql(c ragsql._collections) returns text
language plpgsql stable set search_path from current as $$
declare
    f constant record := _source_facts(c);
begin
    if not _has_tenants(c) or f.source is null or f.fault is not null then
        return format('select true where %s', (not _has_tenants(c))::text);
    end if;
    return format('select true from %s as t where %s and (%s) is true',
                  _qualified(f.source), (_key_sql(c, '$1')).equal, (_tenant_sql(c, '$2')).test);
end $$;

create or replace function ragsql._is_tenants(number integer, uri text, tenant text) returns boolean
language plpgsql stable set search_path from current as $$
declare
    query text;
    is_so boolean;
begin
    select _tenancy_sql(row(c.*)::_collections) into query
    from _readable_collections as c where id = number;
    execute coalesce(query, 'select false') into is_so using uri, tenant;
    return is_so is true;
end $$;

-- The test that a document `d`'s row has a `tenant`, which is SQL for a text. _tenancy_N holds the
-- query ready, as _fitting_N does in fitting.sql.
create or replace function ragsql._tenant_test(c ragsql._collections, tenant text) returns text
language sql stable
return format(
    'case when %2$s() then exists (select from %3$s(d.uri, %1$s) offset 0) '
    || 'else ragsql._is_tenants(%4$s, d.uri, %1$s) end',
    tenant, ragsql._source_object(c, 'is_bound'), ragsql._source_object(c, 'tenancy'), c.id
);

create or replace function ragsql._create_tenancy(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
begin
    execute format($sql$
        create or replace function %1$s(text, text) returns setof boolean
            language sql stable as %2$L;
        alter function %1$s owner to %3$s;
        grant execute on function %1$s to public
    $sql$, _source_object(c, 'tenancy'), _tenancy_sql(c), _owner());
end $$;
