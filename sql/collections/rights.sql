-- Who may read and write a collection: ordinary grants on its tables.

create or replace function ragsql._change_access(
    granting boolean, role text, collection text, access text
) returns void
language plpgsql set search_path from current as $$
declare
    c constant _collections := _collection(collection);
    tables constant text := array_to_string(array_remove(_tables(c), c.paths), ', ');
    needed regnamespace;
begin
    perform
        _require_owner('grant or revoke rights'),
        _require(access in ('read', 'write'), format('unknown access %L', access),
                 'Pass ''read'' or ''write''.'),
        _require(role = 'public' or role in (select rolname from pg_roles),
                 format('role "%s" does not exist', role),
                 format('Create it first: CREATE ROLE %I LOGIN', role)),
        _require(quote_ident(role) <> _owner()::text, format('role "%s" owns ragsql', role),
                 'It always has every right. Name another role.');
    -- Writing needs reading, so one comes and the other goes with it. Paths are for writers alone.
    execute format(
        case
            when granting and access = 'read' then 'grant select on %1$s to %3$I'
            when granting then 'grant select, insert, update, delete on %1$s, %4$s to %3$I;
                                grant usage on %2$s to %3$I'
            when access = 'read' then 'revoke all on %1$s, %2$s, %4$s from %3$I'
            else 'revoke insert, update, delete on %1$s from %3$I;
                  revoke all on %2$s, %4$s from %3$I'
        end,
        tables, c.ids, role, c.paths);
    if c.follows is not null and (granting or access = 'read') then
        execute format(
            case when granting then 'grant select on %s to %I' else 'revoke all on %s from %I' end,
            array_to_string(_source_relations(c), ', '), role);
    end if;
    for needed in
        select oid from pg_namespace
        where granting and not has_schema_privilege(role, oid, 'usage') and (
            nspname = 'ragsql'
            or oid = (select extnamespace from pg_extension where extname = 'vector'))
    loop
        perform _require(
            has_schema_privilege(needed, 'usage with grant option'),
            format('role "%s" may not use the schema %s, which holds pgvector', role, needed),
            format('As its owner, first run: GRANT USAGE ON SCHEMA %s TO %I', needed, role));
        execute format('grant usage on schema %s to %I', needed, role);
    end loop;
end $$;

create or replace function ragsql.grant_access(
    role text, collection text default 'default', access text default 'read'
) returns void
language sql
return ragsql._change_access(true, role, collection, access);
comment on function ragsql.grant_access is 'Lets a role read, or read and write, a collection.';

create or replace function ragsql.revoke_access(
    role text, collection text default 'default', access text default 'read'
) returns void
language sql
return ragsql._change_access(false, role, collection, access);
comment on function ragsql.revoke_access is
'Takes from a role the right to write a collection or, with ''read'', every right on it.';
