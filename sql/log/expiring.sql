-- How rows leave the log: by age, with their user's sessions, and with their collection. A chat's
-- question also goes with its turn, by a foreign key.

-- Any role may delete these, and learns nothing of them. They are as many as go in a millisecond
-- or two, and none that another transaction is deleting.
create or replace view ragsql._expired_searches as
select s.id
from ragsql._searches as s
where s.id = any(array(
    select old.id from ragsql._searches as old
    where old.expires_at <= statement_timestamp()
    order by old.expires_at limit 500 for update skip locked
));

-- Whether there were any. A plan that was kept from when the log was empty would read all of it.
create or replace function ragsql._expire_some_searches() returns boolean
language plpgsql set search_path from current set enable_seqscan = off as $$
begin
    if not _is_read_committed() then
        return false;  -- With an older snapshot, this could fail its caller's transaction.
    end if;
    delete from _expired_searches where true;
    return found;
end $$;

create or replace function ragsql._expire_searches() returns void
language plpgsql set search_path from current set lock_timeout = '500ms' as $$
begin
    while _expire_some_searches() loop
    end loop;
exception when lock_not_available or read_only_sql_transaction then
    null;  -- ragsql.search_log leaves them out all the same.
end $$;

-- A user's or a tenant's name, as the log keeps it.
create or replace function ragsql._logged_name(name text) returns text
language sql immutable parallel safe
return nullif(left(name, 200), '');

-- Whether a row is of the tenant that is set, if one is. `present` is ragsql._present_tenants(),
-- which a query should work out only once.
create or replace function ragsql._is_logged_tenant(tenant text, collection text, present jsonb)
returns boolean
language sql stable
return ragsql._set_tenant() is null
or tenant = ragsql._logged_name(ragsql._audience(present, collection));

-- The role's own rows for the user that is set, which it may delete and not read.
create or replace view ragsql._users_searches with (security_barrier) as
select s.id
from ragsql._searches as s
where
    s.role = current_user
    and s.app_user = (select ragsql._logged_name(ragsql._app_user()))
    and ragsql._is_logged_tenant(s.tenant, s.collection, (select ragsql._present_tenants()));

-- As for sessions, the schema's owner looks for a user under every role, and may name a role.
create or replace function ragsql._forget_searches(of_user text) returns void
language plpgsql set search_path from current set lock_timeout = '3s' as $$
begin
    if _is_owner() then
        delete from _searches
        where (app_user = _logged_name(of_user) or app_user is null and role = of_user)
            and _is_logged_tenant(tenant, collection, (select _present_tenants()));
    else
        delete from _users_searches where true;
    end if;
end $$;

-- The rows follow their log's name and its days. What has expired does not come back.
create or replace function ragsql._follow_log() returns trigger
language plpgsql set search_path from current as $$
begin
    update _searches
    set collection = new.collection, expires_at = searched_at + new.keep_days * interval '24 hours'
    where collection = old.collection and expires_at > statement_timestamp();
    return null;
end $$;

create or replace trigger changed after update on ragsql._logs
for each row when ((old.collection, old.keep_days) <> (new.collection, new.keep_days))
execute function ragsql._follow_log();

-- For a name that no collection has any more.
create or replace function ragsql._forget_log(name text) returns void
language plpgsql set search_path from current as $$
begin
    delete from _logs where collection = name;
    delete from _searches where collection = name;
end $$;

create or replace function ragsql._drop_log() returns trigger
language plpgsql set search_path from current as $$
begin
    perform _forget_log(old.name);
    return null;
end $$;

create or replace trigger log_dropped after delete on ragsql._collections
for each row execute function ragsql._drop_log();
