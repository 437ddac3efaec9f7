-- The owner's side of the log: turning it on and off, and reading it.

-- Null until it is first turned on.
create or replace function ragsql._log_setting(c ragsql._collections) returns ragsql._logs
language plpgsql stable set search_path from current as $$
begin
    perform _require_owner('read the log of searches');
    return (select l from _logs as l where collection = c.name);
end $$;

-- Null `days` leave those as they are.
create or replace function ragsql._set_log(c ragsql._collections, is_wanted boolean, days integer)
returns ragsql._logs
language plpgsql set search_path from current set lock_timeout = '10s' as $$
declare
    default_days constant integer := 30;  -- Enough to tell a common question from a rare one.
    setting _logs;
begin
    perform _require_owner('turn the log of searches on or off');
    insert into _logs as l values (c.name, is_wanted, coalesce(days, default_days))
    on conflict (collection) do update
    set is_on = is_wanted, keep_days = coalesce(days, nullif(l.keep_days, 0), default_days)
    where true returning * into setting;
    perform _expire_searches();
    return setting;
end $$;

-- Those of a followed collection's uris whose rows the caller may see now, in their order. If a
-- policy fails, as for want of a setting, they are none.
create or replace function ragsql._visible_uris(collection_id integer, uris text[]) returns text[]
language plpgsql stable set search_path from current as $$
declare
    s _scope;
    visible text[] := '{}';
begin
    s := (select _quiet_scope(row(c.*)::_collections, is_counting => true)
          from _readable_collections as c where id = collection_id);
    if s.on_document is not null then
        execute format($sql$
            select array(select uri from %s as d where uri = any($1) and %s
                         group by uri order by array_position($1, uri))
        $sql$, (s.c).documents, s.on_document) into visible using uris;
    end if;
    return visible;
exception when others then
    return '{}';
end $$;

-- No role is granted this view. Like the others, it keeps to the tenant and the user that are set.
create or replace view ragsql.search_log with (security_barrier) as
select
    s.collection,
    s.searched_at,
    s.query,
    btrim(regexp_replace(lower(ragsql._unaccented(s.query)), '\s+', ' ', 'g')) as folded_query,
    s.milliseconds,
    s.confidence,
    coalesce(s.confidence < ragsql._confidence(1), false) as found_nothing,
    case
        when s.followed_id is null then s.uris else ragsql._visible_uris(s.followed_id, s.uris)
    end as uris,
    s.turn_id is not null as is_chat,
    s.role,
    s.app_user,
    s.tenant,
    s.id
from ragsql._searches as s
where
    s.expires_at > statement_timestamp()
    and (ragsql._app_user() is null or s.app_user = ragsql._logged_name(ragsql._app_user()))
    and ragsql._is_logged_tenant(s.tenant, s.collection, (select ragsql._present_tenants()));
comment on view ragsql.search_log is 'The logged searches that have not expired, for the owner.';

-- The first `size` queries that are the 'commonest', had 'nothing_found' or were the 'slowest'.
-- Each is in its commonest spelling, with what its last search found.
create or replace function ragsql._logged_queries(c ragsql._collections, which text, size integer)
returns table (
    query text, searches bigint, found_nothing bigint, median_ms float8, slowest_ms real,
    last_searched_at timestamptz, confidence real, uris text[]
)
language plpgsql set search_path from current set jit = off as $$
#variable_conflict use_column
begin
    perform _require_owner('read the log of searches');
    perform _expire_searches();
    return query
        with grouped as (
            select mode() within group (order by query collate "C") as query, count(*) as searches,
                   count(*) filter (where found_nothing) as found_nothing,
                   percentile_cont(0.5) within group (order by milliseconds) as median_ms,
                   max(milliseconds) as slowest_ms, max(id) as last_id
            from search_log where collection = c.name group by folded_query collate "C"
        ), chosen as (
            select * from grouped, lateral (
                select case which when 'commonest' then searches when 'slowest' then slowest_ms
                                  else nullif(found_nothing, 0) end as weight) as weighed
            where weight is not null order by weight desc, last_id desc limit size
        )
        select g.query collate "default", g.searches, g.found_nothing,
               round(g.median_ms::numeric, 1)::float8, round(g.slowest_ms::numeric, 1)::real,
               last.searched_at, last.confidence, last.uris
        from chosen as g, lateral (select * from search_log where id = last_id offset 0) as last
        order by weight desc, last_id desc;
end $$;
