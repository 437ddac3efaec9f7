-- Who may read and write a collection: ordinary grants on its tables.

-- Gives the `target` exactly the rights that roles have on the `source`, or with a null, none.
create or replace function ragsql._match_grants(
    source ragsql._collections, target ragsql._collections
) returns void
language plpgsql set search_path from current as $$
begin
    perform _revoke_grants(unnest(_tables(target) || target.ids));
    perform _copy_grants(own, other)
    from unnest(_tables(source) || source.ids, _tables(target) || target.ids) as pair(own, other)
    where own is not null;
end $$;

-- Waits for the transactions that can't see what the `switch` did, and says if they ended in time.
create or replace function ragsql._outwait(switch xid, grace interval) returns boolean
language plpgsql as $$
begin
    while exists (
        select from pg_stat_activity
        where datname = current_database() and pid <> pg_backend_pid() and usesysid is not null
            and age(backend_xmin) >= age(switch)
    ) loop
        if (clock_timestamp() < statement_timestamp() + grace) is not true then
            return false;
        end if;
        perform pg_sleep(0.1), pg_stat_clear_snapshot();
    end loop;
    return true;
end $$;

-- Takes from a collection that gave way in a swap the grants that it had from its name.
create or replace function ragsql._retire(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
begin
    update _collections set replaced_in = null, replaced_at = null
    where id = c.id and replaced_in = c.replaced_in;
    if found then
        perform _match_grants(null, c);
    end if;
end $$;

-- The same for each that its swap had to leave, if no search can be reading it any more. What a
-- replica is reading can't be seen from here, so that is given some time.
create or replace function ragsql._retire_unread() returns void
language plpgsql set search_path from current as $$
declare
    replicas_grace constant interval := '1 minute';
    c _collections;
begin
    for c in select * from _collections where replaced_in is not null for no key update skip locked
    loop
        perform pg_stat_clear_snapshot();
        perform _retire(c) where _outwait(c.replaced_in, '0')
            and (c.replaced_at < now() - replicas_grace or not exists (table pg_stat_replication));
    end loop;
end $$;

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
    perform _retire(c) where granting;  -- Else a worker would take the new grant with the old.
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
