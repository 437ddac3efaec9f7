-- A scope: what a caller may see of a collection, and has asked to see. Every reader takes one.

-- The documents `d` that the role may see. The policies on a followed collection's tables are no
-- substitute, as they don't bind the schema's owner, who may be the app's one role.
create or replace function ragsql._visibility(c ragsql._collections) returns text
language plpgsql stable set search_path from current as $$
declare
    may_read boolean;
    is_withheld boolean;
begin
    if c.follows is null then
        return 'true';
    end if;
    may_read := _may_read_source(c);
    if not may_read then
        raise exception 'role "%" may not read the columns that collection "%" follows',
            current_user, c.name
            using errcode = 'insufficient_privilege',
                  hint = format('The table''s owner can run: GRANT SELECT ON %s TO %I',
                                _source(c), current_user);
    end if;
    execute format('select is_withheld from %s', c.upkeep) into is_withheld;
    return case when may_read and not is_withheld then _row_test(c, 'd.uri') else 'false' end;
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
    s.visible := _visibility(c);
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
language sql stable
return case when c.follows is null or ragsql._may_read_source(c) then ragsql._scope_of(c) end;
