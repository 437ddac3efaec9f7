-- The role that owns the schema, and keeping others out of what it makes.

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
    elsif not exists (select from _migrations) then
        raise exception 'the schema ragsql was copied without its rows, as by pg_dump --schema-only'
            using errcode = 'object_not_in_prerequisite_state',
                  hint = 'As its owner, run DROP SCHEMA ragsql CASCADE and then ragsql migrate. '
                         'Your tables stay.';
    end if;
end $$;

-- The rights that others than the owner have on a relation.
create or replace function ragsql._grants(relation regclass)
returns table (grantee text, privilege text)
language sql stable
begin atomic
    select
        case acl.grantee when 0 then 'public' else acl.grantee::regrole::text end as grantee,
        acl.privilege_type
    from pg_class as r, aclexplode(r.relacl) as acl
    where r.oid = relation and acl.grantee <> r.relowner;  -- noqa: RF02
end;

create or replace function ragsql._revoke_grants(relation regclass) returns void
language plpgsql set search_path from current as $$
declare
    grantee text;
begin
    for grantee in select distinct g.grantee from _grants(relation) as g loop
        execute format('revoke all on %s from %s cascade', relation, grantee);
    end loop;
end $$;

-- Hands a new relation to the schema's owner, less what ALTER DEFAULT PRIVILEGES gave others.
create or replace function ragsql._make_private(relation regclass) returns void
language plpgsql set search_path from current as $$
begin
    execute format('alter table %s owner to %s', relation, _owner());
    perform _revoke_grants(relation);
end $$;

create or replace function ragsql._copy_grants(
    source regclass, target regclass, only_reading boolean default false
) returns void
language plpgsql set search_path from current as $$
declare
    g record;
begin
    for g in select * from _grants(source) where privilege = 'SELECT' or not only_reading loop
        execute format('grant %s on %s to %s', g.privilege, target, g.grantee);
    end loop;
end $$;
