-- From the syntax tree of a `where` to a condition on a document `d`. A node is one of:
--
--   {"and": [node, …]}    {"or": [node, …]}    {"not": node}
--   {"key": ["author", "name"], "op": "in", "values": [bound, …]}
--   {"key": ["year"], "op": ">=", "values": [bound]}    or <, <=, >, like, ilike
--   {"key": ["year"], "op": "is null"}
--
-- A bound is a JSON string, number or boolean, or {"number": "1.10"} or {"time": "2024-06-01"}.
-- Any client may send a tree, so it is checked here, and none of its text goes unquoted.

-- An empty list is a value, as it is in SQL.
create or replace function ragsql._has_value(path text) returns text
language sql stable parallel safe
return format('d.facets @? %L', path || '.type() ? (@ != "null")');

-- A test of a key's text, such as `like 'a%'`, which any item of a list may pass.
create or replace function ragsql._any_text(key text, path text, test text) returns text
language sql stable parallel safe
return format($sql$
    case jsonb_typeof(d.facets -> %1$L) when 'string' then d.facets ->> %1$L %3$s
    else d.facets @? %2$L and exists (
        select from jsonb_path_query(d.facets, %2$L) as items(item) where item #>> '{}' %3$s) end
$sql$, key, path || ' ? (@.type() == "string")', test);

-- The jsonpath of one of the fields that ragsql._bound names.
create or replace function ragsql._field_path(path text, field text) returns text
language sql stable parallel safe
return case
    when starts_with(field, 'own ')
        then format('%1$s ? (@.type == "%2$s").%2$s', path, substr(field, 5))
    else format('%s.%s', path, field)
end;

-- The same, less any key of an object that just has the field's name.
create or replace function ragsql._numbers_in(path text, field text) returns text
language sql stable parallel safe
return ragsql._field_path(path, field) || ' ? (@.type() == "number")';

-- A jsonpath predicate: a number at the path is in the span.
create or replace function ragsql._in_span(path text, span numrange) returns text
language plpgsql stable parallel safe as $$
declare
    above constant text := case when lower_inc(span) then '>= ' else '> ' end || lower(span);
    below constant text := case when upper_inc(span) then '<= ' else '< ' end || upper(span);
begin
    return case
        when lower(span) = upper(span) then format('%s == %s', path, lower(span))
        when above is null or below is null then concat(path, ' ', above, below)
        else format('exists(%s ? (@ %s && @ %s))', path, above, below)
    end;
end $$;

-- A jsonpath predicate that every time in these spans passes. It is quick to fail and, as it names
-- each day of a bounded span, the index can use it.
create or replace function ragsql._on_days(path text, spans numrange[]) returns text
language plpgsql stable parallel safe set search_path from current as $$
begin
    return (
        with days as (
            select unnest(range_agg(
                numrange(_whole_days(lower(span)), _whole_days(upper(span)), '[]'))) as days
            from unnest(spans) as span
        )
        select string_agg(_in_span(path || '.date', coalesce(_point(day), days)), ' || ')
        from days left join generate_series(lower(days), upper(days)) as day on true);
end $$;

-- The values that pass a comparison, given those that equal its bound.
create or replace function ragsql._passing_span(op text, equal numrange) returns numrange
language sql immutable parallel safe
return case op
    when 'in' then equal
    when '<' then numrange(null, lower(equal))
    when '<=' then range_merge(numrange(null, lower(equal)), equal)
    when '>=' then numrange(lower(equal), null)
    when '>' then numrange(lower(equal), null) - equal
end;

-- A followed table pads the text of a column such as char(5), and SQL pays that no regard.
create or replace function ragsql._padded(c ragsql._collections, key text, texts text[])
returns text[]
language plpgsql stable set search_path from current as $$
declare
    size integer;
begin
    if c.follows is not null then
        select nullif(greatest(atttypmod, typtypmod), -1) - 4 into size
        from pg_attribute join pg_type on pg_type.oid = atttypid
        where attrelid = (select _source(c)) and attname = key
            and 'bpchar'::regtype in (atttypid, typbasetype, typelem);
    end if;
    return case when size is null then texts else array(
        select bare || repeat(' ', size - length(bare))
        from unnest(texts) as given, rtrim(given) as bare) end;
end $$;

-- IN, or an order such as <=. If it is negated, a value must still be comparable to pass.
create or replace function ragsql._comparison(
    c ragsql._collections, visible text, key text, path text, op text, bounds jsonb,
    is_negated boolean
) returns text
language plpgsql stable set search_path from current as $$
declare
    -- A jsonpath can use the index, but it tries its values in turn. SQL searches a longer list.
    is_long constant boolean := jsonb_array_length(bounds) > 50;
    held constant _type_counts := _types_held(c, visible, path);
    r record;
    texts text[];
    time_spans numrange[];
    time_tests text[];
    tests text[];
    comparable text[] := array[format('d.typed @? %L', path || '.size() ? (@ == 0)')];
begin
    for r in
        select field, array_agg(spelt) as texts, array_agg(_passing_span(op, span)) as spans,
               string_agg(_in_span(_field_path(path, field), _passing_span(op, span)), ' || ')
                   filter (where not is_long) as in_spans
        from jsonb_array_elements(bounds) as items(bound),
             coalesce(bound ->> 'number', bound ->> 'time', bound #>> '{}') as spelt,
             _bound(key, held, case
                 when jsonb_typeof(bound) <> 'object' then jsonb_typeof(bound)
                 when bound ? 'time' then 'time' else 'number'
             end, spelt, op <> 'in')
        group by field
    loop
        comparable := comparable || case r.field
            when 'text' then _has_value(path)
            when 'odd text' then format('d.typed @? %L', _numbers_in(path, 'number'))
            else format('d.typed @? %L', _numbers_in(path, r.field))
        end;
        if r.field in ('text', 'odd text') then
            texts := texts || _padded(c, key, r.texts);
        elsif is_long then
            tests := tests || format($sql$
                d.typed @? %1$L and exists (
                    select from jsonb_path_query(d.typed, %1$L) as items(item)
                    where item::numeric <@ %2$L::nummultirange)
            $sql$, _numbers_in(path, r.field), nummultirange(variadic r.spans));
        elsif r.field in ('day', 'clock', 'instant') then
            time_spans := time_spans || r.spans;
            time_tests := time_tests || r.in_spans;
        else
            tests := tests || format('d.typed @@ %L', r.in_spans);
        end if;
    end loop;

    if time_tests is not null then
        tests := tests || format('d.typed @@ %L', format(
            '(%s) && (%s)', _on_days(path, time_spans), array_to_string(time_tests, ' || ')));
    end if;
    if texts is not null then
        tests := tests || case
            when op <> 'in' then _any_text(key, path, format('%s %L', op, texts[1]))
            when is_long then _any_text(key, path, format('= any(%L)', texts))
            else format('d.facets @@ %L', (
                select string_agg(format('%s == %s', path, to_jsonb(spelt)), ' || ')
                from unnest(texts) as spelt))
        end;
    end if;
    return format(case when is_negated then '(%2$s) and (%1$s) is not true' else '%s' end,
                  array_to_string(tests, ' or '), array_to_string(comparable, ' or '));
end $$;

-- Whether a node has the form of one that tests a key.
create or replace function ragsql._is_test(node jsonb) returns boolean
language sql immutable parallel safe
return node @@ $$strict
    $.key.size() > 0 && !exists($.key[*] ? (@.type() != "string")) && (
        $.op == "is null"
        || $.op like_regex "\\Ai?like\\Z" && $.values.size() == 1 && $.values[0].type() == "string"
        || ($.op == "in" && $.values.size() > 0
            || $.op like_regex "\\A[<>]=?\\Z" && $.values.size() == 1)
        && !exists($.values[*] ? (@ == null || @.type() == "array")))
$$;

-- NOT goes down to the tests, since a missing or odd value passes neither a test nor its NOT.
create or replace function ragsql._tree_condition(
    c ragsql._collections, visible text, node jsonb, is_negated boolean
) returns text
language plpgsql stable set search_path from current as $$
declare
    parts constant jsonb := coalesce(node -> 'and', node -> 'or');
    op constant text := node ->> 'op';
    pattern constant text := node #>> '{values,0}';
    key text;
    paths text[];
begin
    if parts @? 'strict $[0]' and node - '{and,or}'::text[] = '{}' and not node ?& '{and,or}' then
        return (
            select string_agg(
                format('(%s)', _tree_condition(c, visible, part, is_negated)),
                case when node ? 'and' <> is_negated then ' and ' else ' or ' end)
            from jsonb_array_elements(parts) as part);
    elsif node = jsonb_build_object('not', node -> 'not') then
        return _tree_condition(c, visible, node -> 'not', not is_negated);
    end if;
    perform _require(
        _is_test(node), format('where has a part that is no condition: %s', left(node::text, 200)),
        'Pass a condition as text, from Python or over HTTP. For an object, use metadata.');

    -- author.name is the field of an object, or a key with a dot in it, as a record's may be.
    select string_agg(name, '.'), array['$.' || string_agg(to_jsonb(name)::text, '.')]
    into key, paths from jsonb_array_elements_text(node -> 'key') as name;
    paths := array(select distinct unnest(paths || ('$.' || to_jsonb(key)::text)));
    if op = 'is null' then
        return (select format('(%s) is %s', string_agg(_has_value(path), ' or '), is_negated::text)
                from unnest(paths) as path);
    elsif op in ('like', 'ilike') then
        perform _require(right(replace(pattern, '\\', ''), 1) <> '\',
                         format('the pattern %L ends in a backslash', left(pattern, 100)),
                         'Write \\ to match one.');
        return (
            select string_agg(format(
                case when is_negated then '%2$s and not %1$s' else '%s' end,
                _any_text(key, path, format('%s %L', op, pattern)),
                format('d.facets @? %L', path || '.type() ? (@ == "string" || @ == "array")')
            ), ' or ')
            from unnest(paths) as path);
    end if;
    return (
        select string_agg(
            _comparison(c, visible, key, path, op, node -> 'values', is_negated), ' or ')
        from unnest(paths) as path);
end $$;

create or replace function ragsql._where_condition(
    c ragsql._collections, visible text, tree jsonb
) returns text
language plpgsql stable set search_path from current as $$
declare
    most_tests constant integer := 250;  -- Each may be tried on every document.
    tests constant jsonb := jsonb_path_query_array(tree, 'strict $.** ? (exists(@.op))');
begin
    perform _require(
        jsonb_array_length(tests) <= most_tests and not tree @? 'strict $.**{200}',
        format('the condition has over %s comparisons, or is nested too deeply', most_tests),
        'Use IN for a list of values, which counts as one.');
    return format('(%s)', _tree_condition(c, visible, _composed(tree), false));
end $$;
