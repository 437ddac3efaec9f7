-- Who is asking, and so whose a turn is: a role, and perhaps a tenant and a user of it.

-- An app that serves many people through one role names each in this setting.
create or replace function ragsql._app_user() returns text
language sql stable
return nullif(current_setting('ragsql.app_user', true), '');

-- What follows the role's name in a turn's `owner`.
create or replace function ragsql._user_suffix(app_user text) returns text
language sql stable
return '/' || left(encode(sha256(convert_to(app_user, 'utf8')), 'hex'), 24);

create or replace function ragsql._session_owner() returns name
language plpgsql stable set search_path from current as $$
declare
    owner constant text := concat(current_user, _user_suffix(_app_user()));
begin
    perform _require(octet_length(owner) <= 63, 'this role''s name is too long for ragsql.app_user',
                     'Use one of up to 38 bytes.');
    return owner;
end $$;

create or replace function ragsql._asking_role() returns regrole
language sql stable
return quote_ident(current_user)::regrole;

-- The names of the collections that the role may read.
create or replace function ragsql._readable_names() returns setof text
language plpgsql stable set search_path from current as $$
begin
    return query select name from _readable_collections;
end $$;

-- A setting may hold a web token's claims, some of which change each time that it is renewed.
create or replace function ragsql._lasting_value(value text) returns text
language sql stable
return case
    when starts_with(value, '{') and pg_input_is_valid(value, 'jsonb')
        then (value::jsonb - '{exp, iat, jti, nbf}'::text[])::text
    else value
end;

-- The settings that followed tables' policies read tell tenants apart, whose users may have the
-- same names. A turn keeps a digest of their values, its audience, and is shown only while they are
-- the same. This gives the present one under '', and under the name of each collection that has a
-- policy on settings. Where the settings may not be all that a policy reads, it is one that no turn
-- has, unless a user is named. If the policy's code can't be traced, a tenant must be named too.
create or replace function ragsql._audiences() returns jsonb
language plpgsql stable set search_path from current as $$
begin
    return (
        with guarded as materialized (
            select c.name, names, is_whole or _app_user() is not null
                and (is_traced or source is not null and _set_tenant() is not null) as is_whole
            from _readable_collections as c, _source(row(c.*)::_collections) as source,
                 _policy_settings(source)
            where c.follows is not null
        ), present as (
            select jsonb_object_agg(setting, _lasting_value(value))::text as settings
            from guarded, unnest(names) as setting, current_setting(setting, true) as value
            where value <> ''
        )
        select jsonb_build_object('', coalesce(_user_suffix(settings), '')) || coalesce((
            select jsonb_object_agg(name, case when is_whole
                then _user_suffix(coalesce(settings, '')) else 'unknown' end)
            from guarded where names <> '{}' or not is_whole), '{}')
        from present);
end $$;

-- One collection's, of the audiences or of the present tenants.
create or replace function ragsql._audience(audiences jsonb, collection_name text) returns text
language sql immutable parallel safe
return coalesce(audiences ->> collection_name, audiences ->> '');

-- The tenant that is set, as each collection that has tenants writes it, and under '' as it was
-- given. A turn keeps that, and is shown only while it is the same.
create or replace function ragsql._present_tenants() returns jsonb
language plpgsql stable set search_path from current as $$
declare
    tenant constant text := _set_tenant();
begin
    return jsonb_build_object('', coalesce(tenant, '')) || coalesce((
        select jsonb_object_agg(name, _written_tenant(row(c.*)::_collections, tenant))
        from _readable_collections as c
        where tenant is not null and follows ->> 'tenant' is not null), '{}');
end $$;

-- Whether a turn of a named user shows whatever its audience: one of a release, which noted neither
-- that nor the name, or any while all of the user's are being chosen.
create or replace function ragsql._spans_tenants(app_user text) returns boolean
language sql stable
return ragsql._app_user() is not null
and (app_user is null or current_setting('ragsql.every_tenant', true) = 'on');

-- A new turn is signed here, whatever its writer gave.
create or replace function ragsql._sign_turn() returns trigger
language plpgsql set search_path from current as $$
begin
    if new.owner <> _session_owner() or new.collection not in (select _readable_names()) then
        raise exception 'role "%" may not store this turn in collection "%"',
            current_user, new.collection
            using errcode = 'insufficient_privilege',
                  hint = 'Leave out the owner, and name a collection that the role may read.';
    end if;
    perform _scope_of(c) from _collection(new.collection) as c
    where _has_tenants(c);  -- For its error, if no tenant is set.
    new.tenant := _audience(_present_tenants(), new.collection);
    new.owner := _session_owner();
    new.role := nullif(_asking_role(), _owner());
    new.app_user := _app_user();
    new.audience := coalesce(
        nullif(_audience(_audiences(), new.collection), 'unknown'), gen_random_uuid()::text);
    new.rests_on := array[new.id];
    return new;
end $$;

create or replace trigger signed before insert on ragsql._turns
for each row execute function ragsql._sign_turn();
