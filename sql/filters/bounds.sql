-- What a key is compared with: a bound, such as the 2024 of year >= 2024.
--
-- As in SQL, a bound in quotes takes the type of what it is compared with. Metadata has no declared
-- types, so the bound is read in every way that it can be, and a value meets the reading that fits
-- it. What the key holds as a whole decides what is an error, and what is just an odd value.

create or replace function ragsql._point(value numeric) returns numrange
language sql immutable parallel safe
return case when value is not null then numrange(value, value, '[]') end;

-- The values that equal a bound, for each field that ragsql._typed may give. `kind` is number,
-- boolean, time, or string for one that is only quoted. An order's bound may be a month or a year.
create or replace function ragsql._readings(
    kind text, spelt text, is_order boolean,
    out number numrange, out "boolean" numrange, out seconds numrange,
    out day numrange, out clock numrange, out instant numrange
)
language plpgsql stable set search_path from current as $$
declare
    period interval := '1 day';
    moment record;
    local_time timestamp;
begin
    if kind in ('number', 'string') then
        number := _point(_as_number(spelt));
    end if;
    if kind = 'string' then
        seconds := _point(_as_duration(spelt));
    end if;
    if (kind = 'boolean' or kind = 'string' and not is_order)
        and pg_input_is_valid(spelt, 'boolean')
    then
        "boolean" := _point(spelt::boolean::integer);
    end if;

    if kind not in ('time', 'string') then
        return;
    elsif is_order and spelt ~ '^[0-9]{4}(-[0-9]{2})?$' then
        period := case length(spelt) when 4 then '1 year' else '1 month' end;
        spelt := left(spelt || '-01-01', 10);
    elsif spelt = 'now' then
        spelt := _iso(now());
    elsif spelt ~ '^(today|yesterday|tomorrow|[0-9]{8})$' and pg_input_is_valid(spelt, 'date') then
        spelt := to_char(spelt::date, 'YYYY-MM-DD');
    end if;
    moment := _as_time(spelt);
    if moment.type = 'day' then
        day := numrange(
            _seconds(moment.value), _seconds(moment.value + period - '1 day'::interval), '[]');
        clock := numrange(_seconds(moment.value), _seconds(moment.value + period));
        instant := numrange(_seconds(moment.value::timestamptz at time zone 'UTC'),
                            _seconds((moment.value + period)::timestamptz at time zone 'UTC'));
    elsif moment.value is not null then
        local_time := case moment.type
            when 'instant' then (moment.value at time zone 'UTC')::timestamp else moment.value end;
        day := _point(_seconds(date_trunc('day', local_time)));
        clock := _point(_seconds(local_time));
        instant := _point(_seconds(case moment.type
            when 'instant' then moment.value else local_time::timestamptz at time zone 'UTC' end));
    end if;
end $$;

-- How many of the visible documents have a value of each type at a path, up to `enough`.
create or replace function ragsql._types_held(c ragsql._collections, visible text, path text)
returns ragsql._type_counts
language plpgsql stable set search_path from current set enable_seqscan = off set jit = off as $$
declare
    enough constant integer := 25;
    sampled constant integer := 100;
    held _type_counts := (0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    counts jsonb;
begin
    if visible = 'false' then
        return held;
    elsif path in ('$."uri"', '$."title"') then
        held.text := enough;
        return held;
    end if;
    -- A common type shows in the first documents, and the index finds a rare one. A policy keeps
    -- the index out, but a followed table's rows are alike, so there the first that have
    -- a value will do.
    execute format($sql$
        with first as materialized (
            select jsonb_path_query_array(typed, ($1 || '.type')::jsonpath) as types
            from %1$s as d where %3$s and %2$s limit $4
        )
        select jsonb_object_agg(type, case when seen >= $3 or $5 then least(seen, $3) else (
            select count(*) from (
                select from %1$s as d
                where typed @@ format('%%s.type == "%%s"', $1, type)::jsonpath and %2$s limit $3
            ) as found) end)
        from jsonb_object_keys($2) as type,
             lateral (select count(*) from first where types ? type) as sample(seen)
    $sql$, c.documents, visible, case when c.follows is null then 'true' else format(
        'typed @? %L', path || '.type') end)
    into counts using path, to_jsonb(held), enough, sampled, c.follows is not null;
    held := jsonb_populate_record(held, counts);
    if c.follows is not null then  -- Had the table meant numbers, it would not hold them as text.
        select held.code + held.numeral, 0 into held.code, held.numeral;
    end if;
    return held;
end $$;

-- One value that can be read in two ways is just odd. Where there are more, or nothing else, any
-- answer would be a guess.
create or replace function ragsql._require_clear(
    key text, unclear integer, clear integer, example text, hint text
) returns void
language sql immutable
return ragsql._require(
    unclear = 0 or unclear = 1 and clear > 1,
    format('the key %s holds values that can be read in two ways, as %s can', key, example), hint
);

-- The readings of a bound that a key's values are compared with, each as a field and its span.
-- Besides the fields of ragsql._typed, there are:
--   own number, own boolean  the same, but only of values that JSON has as such
--   text                     the value's text
--   odd text                 the same, in a key where text is the exception
create or replace function ragsql._bound(
    key text, held ragsql._type_counts, kind text, spelt text, is_order boolean
) returns table (field text, span numrange)
language plpgsql stable set search_path from current as $$
declare
    examples constant text :=
        'Write a value such as 1200.5, ''2024-01-31'', ''2024-01-31 18:00+01'' or true.';
    is_quoted constant boolean := kind = 'string';
    -- Between texts, 1.10 is not 1.1. But 1200 is above 950, unless the key holds codes.
    reads_numerals constant boolean := not is_quoted or is_order and (
        held.number > 0 or held.code = 0 and held.numeral >= held.text and spelt !~ '^0[0-9]');
    numerals constant integer := held.numeral + held.code;
    numbers constant integer := held.number + numerals * reads_numerals::integer;
    texts constant integer := held.text + held.flag + held.unclear_date + held.unclear_number
        + numerals * (not reads_numerals)::integer;
    -- The values that are surely more than text. Numerals among other text may be names.
    typed constant integer := held.time + held.boolean
        + case held.text when 0 then numbers + held.duration else held.number end;
    fitting integer := 0;  -- The values that some reading fits.
    r record;
begin
    r := _readings(kind, spelt, is_order);
    if r.day is not null then
        fitting := held.time;
        perform _require_clear(
            key, held.unclear_date, held.time, '03/04/2024',
            'Ingest again with --date-order dmy or mdy, or store dates as 2024-04-03.');
    end if;
    if r.number is not null then
        fitting := fitting + numbers;
        perform _require_clear(
            key, held.unclear_number * reads_numerals::integer, numbers, '1,200',
            'Ingest again with --decimal-mark point or comma, or store numbers as 1200.5.');
    end if;
    if r.seconds is not null then
        fitting := fitting + held.duration;
    end if;
    if r.boolean is not null then
        fitting := fitting + held.boolean + held.flag * (not is_quoted)::integer;
    end if;

    if r is null and not is_quoted then
        perform _require(false, format('%L can''t be read as a %s', left(spelt, 100), kind),
                         examples);
    elsif (is_order or typed > 0 and texts = 0)
        and starts_with(_typed(to_jsonb(spelt)) ->> 'type', 'unclear')
    then
        perform _require(false, format('%L can be read in two ways', spelt), examples);
    elsif fitting = 0 and typed > 0 and (not is_quoted or texts = 0 or is_order and typed >= texts)
    then
        perform _require(false, format('the key %s holds %s, and %L can''t be read so', key, case
            when held.duration = typed then 'times of day or intervals'
            when held.time >= greatest(numbers, held.boolean) then 'dates'
            when numbers >= held.boolean then 'numbers'
            else 'true or false'
        end, left(spelt, 100)), examples);
    elsif fitting = 0 and texts > 1 and (is_order or kind = 'boolean') and not is_quoted then
        perform _require(false, format('the key %s holds text, which is no %s', key, kind),
                         'To compare text, put the value in single quotes.');
    end if;

    -- Among much text, a few values that fit are the odd ones, unless the bound is plainly a date.
    if is_quoted and is_order and (r is null or texts > 2 * fitting and (
        fitting = 0 or (_as_time(spelt)).value is null))
    then
        field := 'text';
        return next;
        return;
    elsif is_quoted and not is_order then
        field := case when fitting >= greatest(texts, 1) then 'odd text' else 'text' end;
        return next;
    end if;
    if not r is null then
        return query
            select * from (values
                (case when reads_numerals then 'number' else 'own number' end, r.number),
                (case when is_quoted then 'own boolean' else 'boolean' end, r.boolean),
                ('seconds', r.seconds), ('day', r.day), ('clock', r.clock), ('instant', r.instant)
            ) as readings(field, span)
            where readings.span is not null;
    end if;
end $$;
