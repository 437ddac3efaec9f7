-- Writing to the log. That is a step after a search, which itself writes nothing.

-- The logs that the role may write to: those that are on, of the collections that it may read.
create or replace view ragsql._open_logs with (security_barrier) as
select
    l.collection,
    l.keep_days,
    case when c.follows is not null then c.id end as followed_id
from ragsql._logs as l
cross join
    lateral (
        select
            own.id,
            own.follows,
            own.documents
        from ragsql._collections as own
        where own.name = l.collection
        offset 0  -- noqa: PRS
    ) as c
where l.is_on and has_table_privilege(to_regclass(c.documents), 'select')
offset 0;

-- A request's collection, or its list of them.
create or replace function ragsql._collections_of(request jsonb) returns jsonb
language sql immutable parallel safe
return coalesce(nullif(request -> 'collection', 'null'), '"default"');

-- The logs that a request of `find` goes to. A search is noted once: at its first page, and not at
-- each key that is typed.
create or replace function ragsql._logs_of(request jsonb) returns text[]
language plpgsql stable set search_path from current
set plan_cache_mode = force_generic_plan as $$
begin
    if request ->> 'query' ~ '\S' and coalesce(
        (request ->> 'log')::boolean,
        not request @? '$ ? (@.offset > 0 || @.k == 0 || @.prefix == true || @.quick == true)')
    then
        return array(
            select collection from _open_logs where _collections_of(request) ? collection);
    end if;
    return '{}';
end $$;

-- Who is asking, if a request is to be logged.
create or replace function ragsql._asker_to_log(request jsonb) returns jsonb
language plpgsql stable set search_path from current as $$
begin
    return case when _logs_of(request) <> '{}' then jsonb_build_object(
        'role', current_user, 'user', _app_user(), 'tenant', _set_tenant()) end;
end $$;

create or replace view ragsql._new_searches as
select
    collection,
    query,
    milliseconds,
    confidence,
    uris,
    app_user,
    tenant,
    turn_id
from ragsql._searches;

-- A new row is signed and cut to size here, whatever its writer gave.
create or replace function ragsql._sign_search() returns trigger
language plpgsql set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    most_characters constant integer := 1000;  -- Of a query: any typed one, and a pasted page.
    most_uris constant integer := 10;  -- A page of hits.
    longest_uri constant integer := 2000;  -- As of a document's.
    log record;
begin
    select * into log from _open_logs where collection = new.collection;
    if found and new.turn_id is not null then
        perform from _running_turns where id = new.turn_id;
    end if;
    if not found then
        raise exception 'role "%" may not write this to the log of collection "%"',
            current_user, new.collection
            using errcode = 'insufficient_privilege', hint = 'Call ragsql.log_search.';
    end if;
    if new.tenant is not null and log.followed_id is not null then
        select coalesce(_written_tenant(c, new.tenant), new.tenant) into new.tenant
        from _collection(new.collection) as c;
    end if;
    new.searched_at := statement_timestamp();
    new.expires_at := new.searched_at + log.keep_days * interval '24 hours';
    new.query := left(new.query, most_characters);
    new.uris := array(select left(uri, longest_uri) from unnest(new.uris) as uri limit most_uris);
    new.followed_id := log.followed_id;
    new.role := current_user;
    new.app_user := _logged_name(new.app_user);
    new.tenant := _logged_name(new.tenant);
    return new;
end $$;

create or replace trigger signed before insert on ragsql._searches
for each row execute function ragsql._sign_search();

-- All who log come through here. It raises no error and barely waits, as it may run in an app's
-- transaction. It also deletes some old rows, so a log needs no worker.
--
-- Each log gets its own collection's uris, and the confidence of the whole search. A hit that has
-- none, such as a document that a chat read by its name, is not doubtful.
create or replace function ragsql._log_search(
    request jsonb, hits jsonb, taken text, of_user text, of_turn bigint
) returns boolean
language plpgsql set search_path from current set lock_timeout = '20ms'
set plan_cache_mode = force_generic_plan as $$
declare
    logs text[];
begin
    if jsonb_typeof(request) is distinct from 'object' or jsonb_typeof(hits) is distinct from 'array'
    then
        perform _require(false, 'log_search needs a request, and a reply that has hits',
                         'Pass what ragsql.find took and what it gave.');
    end if;
    logs := _logs_of(request);
    if logs = '{}' or current_setting('transaction_read_only')::boolean then
        return false;
    end if;
    with hit as materialized (
        select * from rows from (jsonb_to_recordset(hits) as (
            collection text, uri text, confidence real)) with ordinality
    )
    insert into _new_searches (
        collection, query, milliseconds, confidence, uris, app_user, tenant, turn_id)
    select name, request ->> 'query', taken::real,
           (select case when max(confidence) >= _confidence(1) or count(confidence) = count(*)
                        then coalesce(max(confidence), 0) end from hit),
           array(select uri from hit where coalesce(collection, name) = name and uri is not null
                 group by uri order by min(ordinality)),
           coalesce(of_user, _app_user()), coalesce(request ->> 'tenant', _set_tenant()), of_turn
    from unnest(logs) as name;
    perform _expire_some_searches();
    return true;
exception when others then
    raise warning 'a search was not logged: %', sqlerrm
        using hint = 'The search itself is not affected.';
    return false;
end $$;

create or replace function ragsql._milliseconds_since(start timestamptz) returns float8
language sql volatile
return 1000 * extract(epoch from clock_timestamp() - start);

create or replace function ragsql.log_search(request jsonb, reply jsonb) returns boolean
language plpgsql set search_path from current as $$
declare
    -- A statement that has searched has taken as long as its search.
    taken constant text := coalesce(reply ->> 'milliseconds', case
        when current_query() ~* '\m(find|search)"?\s*\('
            then _milliseconds_since(statement_timestamp())::text end);
begin
    if _log_search(request, coalesce(reply -> 'hits', reply), taken, null, null) then
        return true;
    elsif jsonb_typeof(request) = 'object'
        and not exists (select from _readable_collections where _collections_of(request) ? name)
    then
        raise warning 'a search was not logged: this role can read no collection %',
            _collections_of(request)
            using hint = 'Give the request the "collection" that was searched.';
    end if;
    return false;
end $$;
comment on function ragsql.log_search is
'Notes a request of find and its reply in the logs that are on. Returns whether it did.';

-- ragsql._reply and then the log, since a second statement would add a seventh to a quick search.
-- That is for a client whose statement is a transaction of its own, and which gives the
-- milliseconds that it has `spent` so far. Another is told the `asker`, and logs the search itself.
create or replace function ragsql._logged_reply(
    request jsonb, vectors jsonb, prefers_sql boolean, only_hits boolean, spent float8,
    out reply jsonb, out asker jsonb
)
language plpgsql set search_path from current as $$
begin
    reply := _reply(request, vectors, prefers_sql, only_hits);
    if reply ? 'embed' then
        return;
    elsif spent is null then
        asker := _asker_to_log(request);
        return;
    end if;
    begin
        spent := spent + _milliseconds_since(statement_timestamp());
        if _log_search(request, reply -> 'hits', spent::text, null, null) then
            perform set_config('synchronous_commit', 'off', true);
        end if;
    exception when query_canceled then
        null;  -- The search itself was in time.
    end;
end $$;
