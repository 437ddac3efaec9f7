-- What a collection holds, as far as the caller may see.

-- With its last slash. It is empty if there is none.
create or replace function ragsql._folder(uri text) returns text
language sql immutable parallel safe
return left(uri, length(uri) - length(split_part(uri, '/', -1)));

-- The folder that holds two others, and so all that sort between them.
create or replace function ragsql._shared_folder(one text, other text) returns text
language plpgsql immutable parallel safe as $$
begin
    while not starts_with(other, one) loop
        one := ragsql._folder(left(one, -1));
    end loop;
    return coalesce(one, '');
end $$;

-- The day of a typed value, if it is a time in the years 1 to 9999.
create or replace function ragsql._typed_day(typed jsonb) returns date
language sql immutable parallel safe
return case
    when typed -> 'date' between '-719162' and '2932896'
        then date '1970-01-01' + (typed -> 'date')::integer
end;

-- Each key of the metadata in a sample of the documents, with its commonest type. A number or a
-- date has its range, and any other its commonest values.
create or replace function ragsql._described_keys(
    s ragsql._scope, sample_size integer, out keys jsonb
)
language plpgsql stable set search_path from current as $$
declare
    most_keys constant integer := 50;
    most_values constant integer := 10;
    longest constant integer := 100;  -- Characters. Nobody filters by a longer key or value.
begin
    execute format($sql$
        with sample as (
            select metadata, typed from %1$s
            where id = any(array(select id from %1$s as d where %2$s order by hashtext(uri) limit $1))
        ), fields as materialized (
            select concat_ws('.', top.key, inside.key) as key, value, own.typed, case
                when jsonb_typeof(value) = 'array' then 'list'
                when own.typed ->> 'type' in ('number', 'numeral') then 'number'
                when own.typed ->> 'type' in ('boolean', 'flag') then 'boolean'
                when own.typed ->> 'type' = 'time' then 'date'
                else 'text' end as type
            from sample cross join jsonb_each(metadata) as top(key, whole)
            left join jsonb_each(case jsonb_typeof(whole) when 'object' then whole end)
                as inside(key, part) on true
            cross join coalesce(part, whole) as value
            cross join lateral (
                select typed #> array_remove(array[normalize(top.key), normalize(inside.key)], null)
            ) as own(typed)
            where jsonb_typeof(value) not in ('null', 'object')
        ), keys as (
            select key, mode() within group (order by type) as type,
                   min((typed -> 'number')::numeric) as least, min(_typed_day(typed)) as first,
                   max((typed -> 'number')::numeric) as most, max(_typed_day(typed)) as last
            from fields where length(key) <= $4
            group by key order by count(*) desc, key collate "C" limit $2
        ), commonest as (
            select key, jsonb_agg(item order by place) as items
            from (
                select key, item, row_number() over (
                    partition by key order by count(*) desc, item::text collate "C") as place
                from fields, jsonb_path_query(value, '$[*]') as item
                where key in (select key from keys where type not in ('number', 'date'))
                    and length(item::text) <= $4
                group by key, item) as ranked
            where place <= $3 group by key
        )
        select coalesce(jsonb_object_agg(key, jsonb_build_object('type', type) || case type
            when 'number' then jsonb_build_object('min', keys.least, 'max', most)
            when 'date' then jsonb_build_object('min', first, 'max', last)
            else jsonb_build_object('values', coalesce(items, '[]')) end), '{}')
        from keys left join commonest using (key)
    $sql$, (s.c).documents, s.on_document)
    into keys using sample_size, most_keys, most_values, longest;
end $$;

-- How many documents there are, and how they spread over folders, formats, languages and days.
create or replace function ragsql._described_documents(s ragsql._scope, out described jsonb)
language plpgsql stable set search_path from current as $$
declare
    most constant integer := 20;  -- Of each kind: a line of a prompt.
    deepest constant integer := 2;  -- Levels of folders. Those below are counted with them.
begin
    execute format($sql$
        with groups as materialized (
            select folder, format, language, count(*) as size, min(day) as first, max(day) as last
            from (
                select _folder(coalesce(file_uri, uri)) as folder, facets ->> 'format' as format,
                       facets ->> 'language' as language, _typed_day(typed -> 'dated') as day
                from %s as d where %s offset 0) as each_once
            group by 1, 2, 3
        ), whole as materialized (
            select coalesce(sum(size), 0) as size, _shared_folder(min(folder), max(folder)) as root,
                   min(first) as first, max(last) as last
            from groups
        ), counts as (
            select kind, value, sum(groups.size) as size, row_number() over (
                partition by kind order by sum(groups.size) desc, value collate "C") as place
            from groups, whole, string_to_array(substr(folder, length(root) + 1), '/') as steps,
                 lateral (
                     values ('formats', format), ('languages', language)
                     union all
                     select 'folders', array_to_string(steps[:depth], '/') collate "default"
                     from generate_series(1, least(cardinality(steps) - 1, $2)) as depth
                 ) as facets(kind, value)
            where value is not null group by kind, value
        )
        select jsonb_build_object(
            'documents', size, 'root', root, 'folders', '{}'::jsonb, 'formats', '{}'::jsonb,
            'languages', '{}'::jsonb, 'dated', jsonb_build_object('first', first, 'last', last)
        ) || coalesce((
            select jsonb_object_agg(kind, commonest) from (
                select kind, jsonb_object_agg(value, size) as commonest
                from counts where place <= $1 group by kind) as kinds), '{}')
        from whole
    $sql$, (s.c).documents, s.on_document) into described using most, deepest;
end $$;

create or replace function ragsql.describe(
    collection text default 'default', options jsonb default null
) returns jsonb
language plpgsql stable set search_path from current set jit = off set work_mem = '64MB' as $$
declare
    -- It meets a key that one document in 500 has, 49 times in 50.
    sample_size constant integer := 2000;
    s constant _scope := (_scopes(_request_of(
        null, collection, null, options, '{}', '{metadata,filter,variables,where,uris}')))[1];
    documents constant jsonb := _described_documents(s);
begin
    return documents || jsonb_build_object(
        'keys', _described_keys(s, sample_size),
        'keys_exact', (documents -> 'documents')::bigint <= sample_size,
        'tables', array(
            select jsonb_build_object('uri', uri, 'name', name, 'rows', row_count, 'columns', columns)
            from _tables_in(s) order by uri collate "C", id));
end $$;
comment on function ragsql.describe is
'What the caller may see of a collection: its folders, formats, languages, days, keys and tables.';
