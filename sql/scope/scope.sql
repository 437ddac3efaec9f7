-- A scope: what a caller may see of a collection, and has asked to see. Every reader takes one.

-- A followed collection's own policies test each document for a reader. But they don't bind a
-- writer or the schema's owner, who may be the app's one role.
create or replace function ragsql._reads_every_document(c ragsql._collections) returns boolean
language sql stable
return has_table_privilege(c.documents, 'insert') or not row_security_active(c.documents);

-- All that the role may see of a followed collection: the documents `d` that are true of a row
-- which it can select. If a tenant is `named`, others' rows are hidden just as a policy hides rows.
create or replace function ragsql._followed_scope(s ragsql._scope, named text) returns ragsql._scope
language plpgsql stable set search_path from current as $$
declare
    c constant _collections := s.c;
    f constant record := _source_facts(c);
    has_changes boolean;
    is_altered boolean;
    is_reading boolean;
    stored_as jsonb;
    has_lost_rows boolean := false;
begin
    if f.source is null then
        s.visible := 'false';
        s.may_lack_rows := true;
        return s;
    elsif not f.may_read then
        raise exception 'role "%" may not read the columns that collection "%" follows',
            current_user, c.name
            using errcode = 'insufficient_privilege',
                  hint = _reading_hint(c);
    elsif f.fault is not null then
        raise exception 'collection "%" can''t be searched: %', c.name, f.fault
            using errcode = 'object_not_in_prerequisite_state', hint = f.fix;
    end if;
    execute format($sql$
        select exists (table %s), read_as <> $1, backfill = 'reading', stored_as from %s
    $sql$, _source_object(c, 'backlog'), c.upkeep)
    into has_changes, is_altered, is_reading, stored_as using f.reading;
    -- A retype may keep the type, and still give every row another value.
    if not is_altered and stored_as ->> 'versions' <> f.versions then
        is_altered := stored_as -> 'oids' = _oids(c, f.source)
            and stored_as -> 'files' <> _source_files(c);
    end if;
    if is_altered then
        has_lost_rows := _has_lost_rows(c);
    end if;
    s.may_lack_rows := is_reading or has_lost_rows is null;
    if has_lost_rows then
        raise exception 'collection "%" can''t be searched yet: the followed columns or the key of '
            '% have changed, and no worker has read it since', c.name, f.source
            using errcode = 'object_not_in_prerequisite_state', hint = _sweep_hint(c);
    end if;

    s.tenant := case when named is not null then _checked_tenant(c, named) end;
    s.is_guarded := s.tenant is not null or row_security_active(f.source);
    s.visible := coalesce(nullif(concat_ws(' and ', case
        when _reads_every_document(c) then _row_test(c, 'd', quote_nullable(s.tenant))
        when s.tenant is not null
            then _fitting_test(c, 'd.uri', _unknown()::text, quote_literal(s.tenant))
    end, case when has_changes then _newest_test(c) end), ''), 'true');
    return s;
end $$;

-- The same scope, less the documents `d` that fail a condition.
create or replace function ragsql._narrowed(s ragsql._scope, condition text) returns ragsql._scope
language plpgsql immutable as $$
begin
    if condition <> 'true' then
        s.filters := concat_ws(' and ', nullif(s.filters, 'true'), condition);
        s.on_document := concat_ws(' and ', s.filters, nullif(s.visible, 'true'));
    end if;
    return s;
end $$;

-- All that the role may see of one tenant, or else of all.
create or replace function ragsql._open_scope(c ragsql._collections, tenant text default null)
returns ragsql._scope
language plpgsql stable set search_path from current as $$
declare
    s _scope;
begin
    s.c := c;
    s.visible := 'true';
    s.is_guarded := false;
    if c.follows is not null then
        s := _followed_scope(s, tenant);
    end if;
    s.filters := 'true';
    s.on_document := s.visible;
    s.on_parent := 'true';
    return s;
end $$;

-- The uris of the rows that a guarded scope shows, or null if there are more than `most`.
create or replace function ragsql._few_visible_uris(s ragsql._scope, most integer) returns text[]
language plpgsql stable set search_path from current as $$
declare
    c constant _collections := s.c;
    uris text[];
begin
    if s.is_guarded then
        execute format('select array(select %s from %s as t where %s limit $1 + 1)',
                       (_row_sql(c, c.follows)).uri, _source(c),
                       case when s.tenant is null then 'true' else (_tenant_sql(c, '$2')).test end)
        into uris using most, s.tenant;
    end if;
    return case when cardinality(uris) <= most then uris end;
end $$;

-- The same scope, for a reader that goes through all its documents. If few rows are visible, to
-- look those up is quicker than to test every document.
create or replace function ragsql._listed(s ragsql._scope) returns ragsql._scope
language plpgsql stable set search_path from current as $$
declare
    few constant integer := 5000;  -- To count so many takes about a millisecond.
    uris constant text[] := _few_visible_uris(s, few);
begin
    return case when uris is null then s
                else _narrowed(s, format('d.uri = any((select %L)::text[])', uris)) end;
end $$;

-- Of a request, this reads `tenant`, the filters and `uris`.
create or replace function ragsql._scope_of(c ragsql._collections, request jsonb default null)
returns ragsql._scope
language plpgsql stable set search_path from current as $$
declare
    s _scope := _open_scope(c, _named_tenant(c, request));
    uris constant jsonb := case jsonb_typeof(request -> 'uris')
        when 'object' then coalesce(request -> 'uris' -> c.name, '[]') else request -> 'uris' end;
begin
    if request ?| '{metadata,filter,where}' then
        s := _narrowed(s, _filter_condition(
            c, (case when request ? 'where' then _listed(s) else s end).on_document, request));
    end if;
    if uris <> 'null' then
        s.uris := array(  -- An accent may be stored in either of its forms.
            select unnest(case when octet_length(uri) = length(uri) then array[uri]
                               else array[uri, normalize(uri, nfc), normalize(uri, nfd)] end)
            from jsonb_array_elements_text(uris) as uri);
        -- "is true" has the list hashed once, and the subquery keeps it from the planner.
        s := _narrowed(s, format('(d.uri in (select unnest((select %L::text[])))) is true', s.uris));
    end if;
    return s;
end $$;

-- All that the caller may see of one among several collections, whether or not it has tenants.
create or replace function ragsql._whole_scope(c ragsql._collections) returns ragsql._scope
language sql stable
return case when ragsql._has_tenants(c) then ragsql._scope_of(c) else ragsql._open_scope(c) end;

-- Null if the caller may see nothing. What lists all collections must not fail for the sake of one.
-- With no tenant, one who `is_counting` is told a collection's whole size.
create or replace function ragsql._quiet_scope(
    c ragsql._collections, is_counting boolean default false
) returns ragsql._scope
language plpgsql stable set search_path from current as $$
begin
    return case when is_counting and _set_tenant() is null then _open_scope(c)
                else _whole_scope(c) end;
exception when insufficient_privilege or object_not_in_prerequisite_state
    or invalid_parameter_value then
    return null;
end $$;
