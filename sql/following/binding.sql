-- Writing the functions that depend on a followed table's shape, and renewing them when it changes.

-- All that the SQL written for these columns of a table relies on.
create or replace function ragsql._shape(name text, numbers smallint[], names name[], note text)
returns text
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    source constant oid := to_regclass(name);
begin
    return concat(name, array(
        select (attnum, attname, atttypid::regtype, attcollation::regcollation) from pg_attribute
        where attrelid = source and (attnum = any(numbers) or attname = any(names)) order by attnum
    ), (select conkey from pg_constraint where conrelid = source and contype = 'p'),
    (select encode(tgargs, 'hex') from pg_trigger
     where tgrelid = source and tgfoid = to_regproc(note) order by tgname limit 1));
end $$;

-- A collection's binding to its table as that is now. `former` are the layouts of older documents.
create or replace function ragsql._binding(c ragsql._collections, former jsonb) returns jsonb
language plpgsql stable set search_path from current as $$
begin
    return (
        select c.binding || case when _is_computed(c) then jsonb_build_object(
            'checked', (select shape from _related_fault(c, c.follows, source) where fault is null),
            'objects', md5(_same_names_sql(c)), 'watches', _watches(c)
        ) else '{}' end || jsonb_build_object(
            'oids', _oids(c, source), 'former', former, 'numbers', array_agg(distinct number)::text,
            'names', array_agg(given order by given) filter (where given is not null)::text,
            'columns', coalesce(jsonb_object_agg(label, jsonb_build_object(
                'given', given, 'number', number,
                'name', coalesce(name, c.binding -> 'columns' -> label ->> 'name')
            )) filter (where label is not null), '{}'),
            'is_readable', (_source_facts(c)).fault is null,
            'shape', _shape(_qualified(source), array_agg(number), array_agg(given)::name[],
                            _source_object(c, 'note')))
        from _source_columns(c), jsonb_extract_path_text(c.binding, 'columns', label, 'given') as given
        where label is null or label in (
            select unnest(_labels_of(layout))
            from jsonb_array_elements(c.follows || former) as layout)
        group by source);
end $$;

-- Stores a collection's binding, and writes the functions that depend on it.
create or replace function ragsql._bind(c ragsql._collections) returns ragsql._collections
language plpgsql set search_path from current as $$
declare
    f constant record := _source_facts(c);
    is_readable constant boolean := f.source is not null and f.fault is null;
begin
    c.binding := coalesce(_binding(c, coalesce(c.binding -> 'former', '[]')), c.binding);
    update _collections set follows = c.follows, binding = c.binding where id = c.id;
    execute format($sql$
        create or replace function %1$s() returns boolean language plpgsql immutable as %2$L;
        create or replace function %3$s returns setof boolean language sql stable as %4$L;
        alter function %1$s owner to %5$s;
        alter function %3$s owner to %5$s;
        grant execute on function %1$s, %3$s to public
    $sql$, _source_object(c, 'is_bound'),
        case when not is_readable then 'begin return false; end' else format(
            'begin return pg_catalog.texteq(ragsql._shape(%L, %L, %L, %L), %L); end',
            _qualified(f.source), c.binding ->> 'numbers', c.binding ->> 'names',
            _source_object(c, 'note'), c.binding ->> 'shape') end,
        _source_object(c, 'fitting') || '(text, bigint, text)', _fitting_sql(c), _owner());
    perform _create_computing(c, is_readable) where _is_computed(c);
    perform _create_trigger_function(
        c, _trigger_body(c, case when is_readable then _short_cuts(c) end))
    where f.source is not null;
    return c;
end $$;

-- Writes those functions anew if the table has changed, or the former layouts are done with. It
-- runs as ragsql's owner so that any worker can do this, and takes nothing from its caller but a
-- number.
create or replace function ragsql._rebind(number integer) returns void
language plpgsql security definer set search_path from current as $$
declare
    c _collections;
    former jsonb;
begin
    select * into c from _collections where id = number and follows is not null;
    if not found then
        return;
    end if;
    execute format($sql$ select case when backfill is null then '[]' else $1 end from %s $sql$,
                   c.upkeep) into former using c.binding -> 'former';
    if _binding(c, former) <> c.binding then
        perform from _collections where id = c.id and binding = c.binding and follows = c.follows
        for no key update skip locked;
        if found then
            c.binding['former'] := former;
            perform _bind(c);
        end if;
    end if;
end $$;
