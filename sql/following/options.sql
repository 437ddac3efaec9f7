-- Checking ragsql.follow_table's arguments, and making a layout of them.

create or replace function ragsql._check_columns(source regclass, names text[]) returns void
language plpgsql stable set search_path from current as $$
declare
    known constant text[] := array(
        select attname from pg_attribute
        where attrelid = source and attnum > 0 and not attisdropped order by attnum);
    missing constant text :=
        (select name from unnest(names) as name where name <> all(known) limit 1);
begin
    if not exists (select from pg_constraint where conrelid = source and contype = 'p') then
        raise exception '% has no primary key', source
            using errcode = 'invalid_table_definition',
                  hint = format('Give it one: ALTER TABLE %s ADD PRIMARY KEY (…)', source);
    elsif missing is not null then
        raise exception '% has no column "%"', source, missing
            using errcode = 'undefined_column', hint = 'Use one of: ' || array_to_string(known, ', ');
    end if;
end $$;

-- The options without those that are empty.
create or replace function ragsql._given_options(options jsonb) returns jsonb
language plpgsql immutable set search_path from current as $$
declare
    texts constant text := '$.type() == "object" && !exists($.* ? (@.type() != "string"))';
begin
    perform _check_options(options, '{columns,watch,where,formats,tenant,expose}');
    select coalesce(jsonb_object_agg(key, value), '{}') into options
    from jsonb_each(jsonb_strip_nulls(options)) where value not in ('{}', '[]');
    perform _require(options -> key @@ ('strict ' || test)::jsonpath,
                     format('the option %s is not %s', key, kind),
                     format('Write it as in {"%s": %s}.', key, example))
    from (values
        ('columns', texts, 'an object of SQL expressions', '{"name": "t.first || t.last"}'),
        ('watch', texts, 'an object of columns or selects', '{"comments": "ticket_id"}'),
        ('where', '$.type() == "string"', 'an SQL condition', '"not t.is_draft"'),
        ('tenant', '$.type() == "string"', 'a column''s name', '"org_id"'),
        ('expose', '$.type() == "array" && !exists($[*] ? (@.type() != "string"))',
            'a list of tables', '["comments"]'),
        ('formats', '$.type() == "object" && !exists($.* ? (@.type() != "string" && (@.type() != '
            '"object" || !exists(@.keyvalue()) || exists(@.keyvalue() ? ('
            '@.key != "name" || @.value.type() != "string")))))',
            'an object of suffixes and file names', '{"body": "html", "data": {"name": "file_name"}}')
    ) as kinds(key, test, kind, example)
    where options ? key;
    if options ? 'formats' then
        options['formats'] := (
            select jsonb_object_agg(key,
                case when jsonb_typeof(value) = 'object' then value else to_jsonb(
                regexp_replace(lower(ltrim(value #>> '{}', '.')), '^markdown$', 'md')) end)
            from jsonb_each(options -> 'formats'));
    end if;
    return options;
end $$;

create or replace function ragsql._check_formats(layout jsonb, source regclass) returns void
language plpgsql stable set search_path from current as $$
begin
    perform
        _require(layout -> 'content' ? key
                     or layout ->> 'title' = key and value #>> '{}' ~ '^x?html?$',
                 format('"%s" has a format, but is not in the content', key),
                 'Add it to the content. Of the other columns, only the title can be "html".'),
        _require(jsonb_typeof(value) = 'object' or value #>> '{}' ~ '^[a-z0-9.]+$',
                 format('%s is not a suffix', value), 'Give one such as "html" or "pdf".')
    from jsonb_each(layout -> 'formats');
    perform _require(layout -> 'formats' ? label,
                     format('"%s" holds bytes, and has no format', label),
                     format('Add the option "formats": {%1$s: "pdf"}, or if a column has the file''s '
                            'name, {%1$s: {"name": "COLUMN"}}.', to_json(label)))
    from jsonb_array_elements_text(layout -> 'content') as label
    where coalesce((layout #> array['compiled', 'columns', label, 'is_binary'])::boolean, (
        select 'bytea'::regtype in (atttypid, typbasetype)
        from pg_attribute join pg_type on oid = atttypid
        where attrelid = source and attname = label));
end $$;

create or replace function ragsql._layout(
    source regclass, content text[], title text, metadata text[], options jsonb, path text
) returns jsonb
language plpgsql set search_path from current as $$
declare
    layout jsonb := _given_options(options) || jsonb_build_object(
        'content', content, 'title', title, 'metadata', coalesce(metadata, '{}'));
begin
    perform _check_source(source);
    perform
        _require(cardinality(content) between 1 and 50, 'content names no column, or over 50',
                 'Pass the columns that hold the text, as in ''{subject,body}''.'),
        _require(coalesce(cardinality(metadata), 0) <= 50, 'metadata names over 50 columns',
                 'Pass only those that searches will filter by.');
    perform _check_columns(source, _labels_of(layout));
    if layout ?| '{columns,watch,where,expose}' then
        layout['compiled'] := _compile_layout(layout, source, path);
        perform _check_related(layout, source);
    end if;
    perform _check_formats(layout, source);
    return layout;
end $$;
