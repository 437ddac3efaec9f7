-- A scope: what a caller may see of a collection, and has asked to see. Every reader takes one.

-- All that the role may see of a followed collection: the documents `d` that are true of a row
-- which it can select. The collection's own policies test that for a reader, but they don't bind a
-- writer or the schema's owner, who may be the app's one role.
create or replace function ragsql._followed_scope(s ragsql._scope) returns ragsql._scope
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
                  hint = format('The table''s owner can run: GRANT SELECT ON %s TO %I',
                                f.source, current_user);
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
        raise exception 'collection "%" can''t be searched yet: the columns or the key of % have '
            'changed, and no worker has read it since', c.name, f.source
            using errcode = 'object_not_in_prerequisite_state', hint = _sweep_hint(c);
    end if;

    s.is_guarded := row_security_active(f.source);
    s.visible := coalesce(nullif(concat_ws(' and ', case
        when has_table_privilege(c.documents, 'insert') or not row_security_active(c.documents)
        then _row_test(c, 'd')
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

-- Of a request, this reads the filters and `uris`.
create or replace function ragsql._scope_of(c ragsql._collections, request jsonb default null)
returns ragsql._scope
language plpgsql stable set search_path from current as $$
declare
    s _scope;
begin
    s.c := c;
    s.visible := 'true';
    s.is_guarded := false;
    if c.follows is not null then
        s := _followed_scope(s);
    end if;
    s.filters := 'true';
    s.on_document := s.visible;
    s.on_parent := 'true';
    if request <> '{}' then
        s := _narrowed(s, _filter_condition(c, s.visible, request - 'uris'));
    end if;
    if request -> 'uris' <> 'null' then
        s.uris := array(  -- An accent may be stored in either of its forms.
            select unnest(case when octet_length(uri) = length(uri) then array[uri]
                               else array[uri, normalize(uri, nfc), normalize(uri, nfd)] end)
            from jsonb_array_elements_text(request -> 'uris') as uri);
        -- "is true" has the list hashed once, and the subquery keeps it from the planner.
        s := _narrowed(s, format('(d.uri in (select unnest((select %L::text[])))) is true', s.uris));
    end if;
    return s;
end $$;

-- Null if the role may see nothing. What lists all collections must not fail for the sake of one.
create or replace function ragsql._quiet_scope(c ragsql._collections) returns ragsql._scope
language plpgsql stable as $$
begin
    return ragsql._scope_of(c);
exception when insufficient_privilege or object_not_in_prerequisite_state then
    return null;
end $$;
