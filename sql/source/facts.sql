-- Whether a followed table's rows can be read as documents, by which role, and if not, the fix.

-- The command that follows a table with those of the collection's columns that it has.
create or replace function ragsql._follow_command(c ragsql._collections, target regclass)
returns text
language plpgsql stable set search_path from current as $$
declare
    table_name constant text := coalesce(target::text, c.binding ->> 'table', 'TABLE');
    content text[];
    title text;
    metadata text[];
    tenant text;
    options jsonb := c.follows - '{content,title,metadata,tenant,compiled}'::text[];
begin
    select coalesce(array_agg(name order by place) filter (where part = 'content'), '{COLUMNS}'),
           min(name) filter (where part = 'title'),
           array_agg(name order by place) filter (where part = 'metadata'),
           min(name) filter (where part = 'tenant')
    into content, title, metadata, tenant
    from unnest('{content,title,metadata,tenant}'::text[]) as part,
         unnest(_labels_of(jsonb_build_object(part, c.follows -> part)))
             with ordinality as l(label, place),
         lateral (
            select label as name where c.follows -> 'columns' ? label and part <> 'tenant'
            union all
            select name from unnest(array[
                c.binding #>> array['columns', label, 'given'],
                (select s.name from _source_columns(c) as s where s.label = l.label),
                c.binding #>> array['columns', label, 'name']]) as name
            where name is not null and (target is null or name in (
                select attname from pg_attribute where attrelid = target))
            limit 1) as present;
    if options ? 'formats' then
        options['formats'] := (
            select jsonb_object_agg(name, value)
            from jsonb_each(options -> 'formats'), coalesce(case
                when key = any(content || title) then key
                else (select s.name from _source_columns(c) as s where s.label = key) end) as name
            where name = any(content || title));
    end if;
    if options <> '{}' or exists (  -- No flag can name such a column.
        select from unnest(content || metadata) as name where name ~ ',|^\s|\s$'
    ) then
        return format('SELECT ragsql.%I(%L, %L, %L, %L, %L, %L)',
                      'follow_table', table_name, c.name, content, title, metadata,
                      jsonb_strip_nulls(options || jsonb_build_object('tenant', tenant)));
    end if;
    return concat_ws(' ', 'ragsql follow', _shell_word(table_name), '-c', _shell_word(c.name),
                     '--content', _shell_word(array_to_string(content, ',')),
                     '--title ' || _shell_word(title),
                     '--meta ' || _shell_word(array_to_string(metadata, ',')),
                     '--tenant ' || _shell_word(tenant));
end $$;

-- All that a search asks of the source, in one look.
create or replace function ragsql._source_facts(
    c ragsql._collections,
    out source regclass,
    out may_read boolean,
    out has_key boolean,
    out fault text,  -- Why no row can be read as a document.
    out fix text,
    out reading text,  -- Stays the same as long as a row gives the same document.
    out versions text  -- Changes whenever one of the columns is altered in any way.
)
language plpgsql stable set search_path from current set plan_cache_mode = force_generic_plan as $$
declare
    labels constant text[] := _labels_of(c.follows);
    gone text;
    successor regclass;
    unsuited text;
begin
    select min(f.source), bool_and(has_column_privilege(f.source, number, 'select')),
           min(label) filter (where name is null and label = any(labels)), count(key_place) > 0,
           md5(c.follows::text || string_agg(concat(label, key_place, ' ', number, ' ', type), ','
               order by label, key_place) filter (where label is null or label = any(labels))),
           string_agg(version::text, ' ' order by label, key_place)
               filter (where label is null or label = any(labels))
    into source, may_read, gone, has_key, reading, versions
    from _source_columns(c) as f;
    may_read := may_read and (
        select has_schema_privilege(relnamespace, 'usage') from pg_class where oid = source);
    if c.follows ? 'watch' then
        may_read := may_read and _withheld_table(c.follows) is null;
    end if;
    if _qualified(source) <> c.binding ->> 'table' then
        successor := _namesake(c);
    end if;
    if successor is not null then
        fault := format('the table that it follows is now called %s, and %s is another',
                        source, successor);
        fix := format('To keep to the old one, follow %s. To follow the new one, run: %s',
                      source, _follow_command(c, successor));
    elsif gone is not null then
        fault := format('%s has lost its column "%s"', source, gone);
        fix := 'Follow it again with the columns that it has: ' || _follow_command(c, source);
    elsif source is not null and not has_key then
        fault := format('%s has no primary key', source);
        fix := format('Give it one: ALTER TABLE %s ADD PRIMARY KEY (…)', source);
    end if;
    if source is not null and has_key and successor is null and c.follows ? 'compiled' then
        unsuited := (_related_fault(c, c.follows, source)).fault;
    end if;
    if unsuited is not null then
        fault := unsuited;
        fix := 'Follow it again, and mend the options in: ' || _follow_command(c, source);
    end if;
end $$;

-- How a role that may not read what a collection's documents show can come to.
create or replace function ragsql._reading_hint(c ragsql._collections) returns text
language plpgsql stable set search_path from current as $$
declare
    withheld constant text := _withheld_table(c.follows);
    needed constant regclass[] := _source(c) || array(
        select relation from _read_tables(c.follows)
        where is_watched and not (notes -> 'is_exposed')::boolean and relation <> _source(c));
    granting constant text :=
        format('GRANT SELECT ON %s TO %I', array_to_string(needed, ', '), current_user);
begin
    return case when withheld is null then 'The table''s owner can run: ' || granting else format(
        'Its documents hold text of %1$s. Let %2$I select every row of that, as with: %4$s. Or if '
        'all who see a row may see that text, follow the table again with the option '
        '"expose": [%3$s]', withheld, current_user, to_json(withheld), granting) end;
end $$;

-- Whether upkeep can trust that a row which it does not find is gone, given the source's facts.
create or replace function ragsql._sees_every_row(c ragsql._collections, f record) returns boolean
language plpgsql stable set search_path from current as $$
begin
    return coalesce(f.may_read and f.has_key and _passes_policies(f.source) and not exists (
        select from _read_tables(c.follows)
        where not (_may_select(current_user, relation, columns) and _passes_policies(relation))
    ), false);
end $$;
