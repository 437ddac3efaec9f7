-- Installs the schema ragsql, or upgrades it from any earlier version to version {latest}.
-- It is one statement, so it does all or nothing. Run again, it does nothing.
do $ragsql$
declare
    settings constant text[] := '{search_path,role,lock_timeout,client_min_messages}';
    callers constant text[] := array(select current_setting(unnest(settings)));
    digests constant text[] := '{digests}';
    installed integer := 0;
    differing integer;
    owner name;
    older oid[];
    defaults record;
begin
    perform pg_advisory_xact_lock({lock});
    if exists (select from pg_tables where schemaname = 'ragsql' and tablename = '_migrations') then
        select max(version), min(version) filter (where digest <> digests[version])
        into installed, differing from ragsql._migrations;
    end if;
    if installed is null then
        raise 'the schema ragsql was copied without its rows, as by pg_dump --schema-only'
            using hint = 'As its owner, run DROP SCHEMA ragsql CASCADE and then this script.';
    elsif differing is not null then
        raise 'migration % differs from the one that made this database', differing
            using hint = 'Use a released ragsql, whose migrations never change.';
    elsif installed >= {latest} then
        return;
    end if;

{requirements}
    set local client_min_messages = warning;
{pgvector}
    select pg_get_userbyid(nspowner) into owner from pg_namespace where nspname = 'ragsql';
    if owner is null and not has_database_privilege(current_database(), 'create') then
        raise 'ragsql is not installed in this database, and this role may not install it'
            using hint = 'As the database''s owner, run: ragsql migrate';
    end if;
    owner := coalesce(owner, current_user);
    if not pg_has_role(session_user, owner, 'set') then
        raise 'role "%" may not change the schema ragsql', current_user
            using hint = format('Connect as %s, which owns it.', owner);
    end if;
    -- Functions keep this path, so they find pgvector whatever their caller's is.
    perform set_config(
        'search_path', format('ragsql, %s, pg_temp', extnamespace::regnamespace), true)
    from pg_extension where extname = 'vector';
    perform set_config('role', owner, true);
    set local lock_timeout = '5s';  -- Searches would queue behind a longer wait.
    execute $query$
{defaults}    $query$ into defaults;
    execute defaults.suspend;
    if not exists (select from pg_namespace where nspname = 'ragsql') then
        create schema ragsql;
    end if;
    older := array(select oid from pg_class where relnamespace = 'ragsql'::regnamespace);

    if installed = 0 then
        grant usage on schema ragsql to public;
        create table ragsql._migrations (
            version integer primary key,
            is_breaking boolean not null,
            digest text not null,
            applied_at timestamptz not null default now()
        );
    end if;

{steps}
    perform ragsql._complete_stored_facets(), ragsql._set_first_rights(older);
    perform ragsql._renew_following();
    execute defaults.resume;
    perform set_config(name, value, true) from unnest(settings, callers) as s(name, value);
end $ragsql$;
