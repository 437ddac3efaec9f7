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

-- One spelling for all that the column takes for the same tenant: its type's own, so that '007' and
-- '7' are one, less any case, accents or final zeros that it ignores. Null if it can't be read.
create or replace function ragsql._written_tenant(c ragsql._collections, tenant text) returns text
language plpgsql stable set search_path from current as $$
declare
    compared constant record := _tenant_sql(c, '$2');
    written text;
    plainer text;
    tried text;
    is_so boolean;
begin
    if compared.type is null then
        return null;
    end if;
    -- As a constant, the type can't be mistaken for that of an earlier call.
    execute format('select pg_input_is_valid($1, %L)', compared.type) into is_so using tenant;
    if not is_so then
        return null;
    end if;
    execute format('select _steady_text($1::%s)', compared.type) into written using tenant;
    foreach plainer in array array[
        lower(regexp_replace(normalize(written, nfd), '[\u0300-\u036f]', '', 'g')),
        lower(normalize(written, nfd)), lower(written),
        case when written ~ '^-?\d+\.\d+$' then rtrim(rtrim(written, '0'), '.') end
    ] loop
        continue when plainer is null or plainer in (written, tried);
        tried := plainer;
        execute format('select pg_input_is_valid($1, %L)', compared.type) into is_so using plainer;
        continue when not is_so;
        execute format('select %s from (select $1::%s) as t(%I)',
                       compared.test, compared.type, (_tenant_column(c)).name)
        into is_so using written, plainer;
        if is_so then
            return plainer;
        end if;
    end loop;
    return written;
end $$;

-- The tenant that a request names for a collection, or else the one that is set.
--
-- A collection that has no tenants is everyone's, so it may be searched beside one that has. But to
-- name a tenant for it alone is to rely on something that is not there, unless the client says that
-- it `allows_shared` ones.
create or replace function ragsql._named_tenant(c ragsql._collections, request jsonb) returns text
language plpgsql stable set search_path from current as $$
declare
    named constant text := coalesce(request ->> 'tenant', _set_tenant());
begin
    if _has_tenants(c) then
        perform _require(
            named is not null, format('collection "%s" has tenants, and none is named', c.name),
            'Name one: with --tenant in a command, rag.scoped(tenant=…) in Python, the key '
            '"tenant" in the options or the request, or the header Ragsql-Tenant over HTTP.');
        return named;
    elsif named is not null and current_setting('ragsql.allows_shared', true) is distinct from 'on'
    then
        perform _require(
            exists (select from _readable_collections
                    where request -> 'collection' ? name and follows ->> 'tenant' is not null),
            format('collection "%s" has no tenants, and a tenant is named', c.name),
            'If all may see it, name none, or search it together with one that has tenants. '
            'Else follow its table with the option tenant.');
    end if;
    return null;
end $$;

-- A named tenant in that one spelling. It must agree with the one that is set.
create or replace function ragsql._checked_tenant(c ragsql._collections, named text) returns text
language plpgsql stable set search_path from current as $$
declare
    tenant constant text := _written_tenant(c, named);
begin
    if tenant is null then
        perform _require(false, format('tenant can''t be "%s"', left(named, 60)), format(
            'Pass a value of the column "%s", which is of type %s.', name, type))
        from _tenant_column(c);
    elsif named <> _set_tenant() then
        perform _require(tenant = _written_tenant(c, _set_tenant()),
                         'the request names another tenant than the one that is set',
                         'Leave tenant out of the request.');
    end if;
    return tenant;
end $$;
