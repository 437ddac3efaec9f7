-- Checks on what callers pass.

create or replace function ragsql._require(holds boolean, message text, hint text) returns void
language plpgsql immutable as $$
begin
    if holds is not true then
        raise exception using message = message, hint = hint, errcode = 'invalid_parameter_value';
    end if;
end $$;

create or replace function ragsql._check_options(options jsonb, known text[]) returns void
language plpgsql immutable set search_path from current as $$
declare
    hint constant text := 'Pass null, or an object with keys of: ' || array_to_string(known, ', ');
begin
    if options is not null then
        perform _require(jsonb_typeof(options) = 'object', 'options is not a JSON object', hint);
        perform _require(key = any(known), format('unknown option "%s"', key), hint)
        from jsonb_object_keys(options) as key;
    end if;
end $$;

-- The collection of this name. One that the role may not read looks like one that is not there.
create or replace function ragsql._collection(collection text) returns ragsql._collections
language plpgsql stable set search_path from current as $$
declare
    c _collections;
begin
    select * into c from _readable_collections where name = collection;
    if not found then
        raise exception 'collection "%" does not exist, or role "%" may not read it',
            collection, current_user
            using errcode = 'undefined_object',
                  hint = concat('Create it with: ragsql ingest PATH --collection ', collection, (
                      select ', or use one of: ' || string_agg(name, ', ')
                      from (select name from _readable_collections order by 1 limit 10) as known));
    end if;
    return c;
end $$;

create or replace function ragsql._writable(collection text) returns ragsql._collections
language plpgsql stable set search_path from current as $$
declare
    c constant _collections := _collection(collection);
begin
    if not has_table_privilege(c.documents, 'insert') then
        raise exception 'role "%" may not change collection "%"', current_user, collection
            using errcode = 'insufficient_privilege',
                  hint = format('Its owner can run: ragsql grant %s -c %s --write',
                                current_user, collection);
    end if;
    return c;
end $$;

create or replace function ragsql._owner() returns regrole
language sql stable
return (
    select nspowner::regrole from pg_namespace
    where nspname = 'ragsql'
);

create or replace function ragsql._is_owner() returns boolean
language sql stable
return pg_has_role(ragsql._owner(), 'usage');

create or replace function ragsql._require_owner(action text) returns void
language plpgsql stable set search_path from current as $$
begin
    if not _is_owner() then
        raise exception 'role "%" may not %', current_user, action
            using errcode = 'insufficient_privilege',
                  hint = format('Connect as %s, which owns the schema ragsql.', _owner());
    end if;
end $$;
