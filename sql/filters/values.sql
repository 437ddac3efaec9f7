-- What a value means: the number or the time that it spells, its place in an order, and its age.
-- A text is read alike in any locale, time zone and DateStyle, so that its reading can be stored.

-- 1,200 may be either 1200 or 1.2. Where they pay in $, £, ¥ or ₹, it is the first.
create or replace function ragsql._is_unclear_number(spelt text) returns boolean
language sql immutable parallel safe
return strpos(spelt, ',') > 0 and spelt ~ '^[-−+€ ]*[1-9][0-9]{0,2},[0-9]{3}[€% ]*$';

-- The number that a text spells, such as 1200.5, $1,200.50, 1 200,5 or 19%. Else null.
create or replace function ragsql._as_number(spelt text) returns numeric
language plpgsql immutable parallel safe as $$
declare
    plain constant text := '^[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$';
    gap constant text := E' \u00A0\u202F''’';
    with_point constant text := '^[-+]?[1-9][0-9]{0,2}(?:[,' || gap || '][0-9]{3})+(?:\.[0-9]+)?$';
    with_comma constant text :=
        '^[-+]?(?:[0-9]+|[1-9][0-9]{0,2}(?:[.' || gap || '][0-9]{3})+),[0-9]+$';
begin
    if length(spelt) > 100 or spelt ~ '[A-DF-Za-df-z]' or ragsql._is_unclear_number(spelt) then
        return null;
    end if;
    spelt := btrim(translate(spelt, '−$€£¥₹%', '-'), gap);
    return case
        when spelt ~ plain then spelt
        when spelt ~ with_point then translate(spelt, ',' || gap, '')
        when spelt ~ with_comma then translate(spelt, ',.' || gap, '.')
    end;
end $$;

-- The seconds of a time of day, such as 9:05 PM, or of an interval, such as 2 hours or PT2H.
create or replace function ragsql._as_duration(spelt text) returns numeric
language plpgsql immutable parallel safe as $$
declare
    clock constant text := '[0-9]{1,2}:[0-9]{2}(?::[0-9.]{2,9})?';
    in_words constant text :=
        '(?:-?[0-9.]+ ?(?:sec|second|min|minute|h|hour|day|week|mon|month|year)s? ?)+';
    iso constant text := 'P(?=.)(?:-?[0-9]+[YMD])*(?:T(?:-?[0-9.]+[HMS])+)?';
    span interval;
begin
    if length(spelt) > 100 or spelt !~ '^[-0-9P]' then
        return null;
    elsif spelt ~* ('^' || clock || '(?: ?[ap]m)?$') and pg_input_is_valid(spelt, 'time') then
        span := spelt::time;
    elsif spelt ~ format('^(?:%1$s(?:%2$s)?|%2$s|%3$s)$', in_words, clock, iso)
        and pg_input_is_valid(spelt, 'interval')
    then
        span := spelt;
    end if;
    -- In a comparison, PostgreSQL takes a year to be 360 days.
    return trim_scale(extract(epoch from span) - extract(year from span) * 5.25 * 86400);
end $$;

-- JSON has no times, so they are stored and compared as seconds since 1970.
create or replace function ragsql._seconds(value timestamp) returns numeric
language sql immutable parallel safe
return case value
    when 'infinity' then 1e12 when '-infinity' then -1e11 else trim_scale(extract(epoch from value))
end;

create or replace function ragsql._whole_days(seconds numeric) returns numeric
language sql immutable parallel safe
return floor(seconds / 86400);

-- A document's `typed` column has the shape of its facets. In the place of each value it has the
-- value's type and, if it is more than text, a number to compare it by. So a comparison parses
-- nothing, and the index finds a value however it was spelt.
--
--   Value            Type            Its number is in the field
--   2025, "$20"      number          number
--   "2025"           numeral         number
--   "007"            code            number
--   true             boolean         boolean
--   "yes"            flag            boolean
--   "June 3, 2024"   time            day, clock or instant; and in whole days, `date`
--   "9:30", "PT2H"   duration        seconds
--   "03/06/2024"     unclear_date
--   "1,200"          unclear_number
--   "n/a"            text
create or replace function ragsql._typed(value jsonb) returns jsonb
language plpgsql immutable parallel safe as $$
declare
    spelt text;
    number numeric;
    moment record;
begin
    case jsonb_typeof(value)
        when 'object' then
            return (select coalesce(jsonb_object_agg(key, ragsql._typed(item)), '{}')
                    from jsonb_each(value) as fields(key, item));
        when 'array' then
            return (select coalesce(jsonb_agg(distinct ragsql._typed(item)), '[]')
                    from jsonb_array_elements(value) as items(item));
        when 'number' then
            return jsonb_build_object('type', 'number', 'number', value);
        when 'boolean' then
            return jsonb_build_object('type', 'boolean', 'boolean', value::boolean::integer);
        when 'string' then
            spelt := value #>> '{}';
        else
            return 'null';
    end case;

    if lower(spelt collate "C") in ('true', 'false', 'yes', 'no') then
        return jsonb_build_object('type', 'flag', 'boolean', spelt::boolean::integer);
    end if;
    moment := ragsql._as_time(spelt);
    if moment.type = 'unclear_date' then
        return '{"type": "unclear_date"}';
    elsif moment.type is not null then
        number := ragsql._seconds(moment.value);
        return jsonb_build_object(
            'type', 'time', moment.type, number, 'date', ragsql._whole_days(number));
    end if;
    number := ragsql._as_number(spelt);
    if number is not null then
        return jsonb_build_object('number', number, 'type', case
            when spelt ~ '[$€£¥₹%]' then 'number' when spelt ~ '^0[0-9]' then 'code' else 'numeral'
        end);
    end if;
    number := ragsql._as_duration(spelt);
    if number is not null then
        return jsonb_build_object('type', 'duration', 'seconds', number);
    end if;
    return jsonb_build_object(
        'type', case when ragsql._is_unclear_number(spelt) then 'unclear_number' else 'text' end);
end $$;

-- A uri and a title are text, whatever they spell.
create or replace function ragsql._typed_facets(facets jsonb) returns jsonb
language sql immutable parallel safe
return ragsql._typed(facets - '{uri,title}'::text[]);

-- A migration runs before the functions are loaded. So it leaves `typed` null, or `dated` out, and
-- this comes last.
create or replace function ragsql._complete_stored_facets() returns void
language plpgsql set search_path from current as $$
begin
    update _documents set (facets, typed) = (
        select dated || facets, _typed(dated) || coalesce(typed, _typed_facets(facets))
        from jsonb_build_object('dated', _dated(uri, file_uri, metadata, case
            when metadata ? 'modified' then updated_at else (facets ->> 'modified')::timestamptz
        end)) as dated)
    where typed is null or not facets ? 'dated';
end $$;

-- The second at which a typed value starts, if it is a time. Without a zone, it has the session's.
create or replace function ragsql._start(typed jsonb) returns float8
language sql stable parallel safe
return case
    when typed ->> 'type' is distinct from 'time' then null
    when typed ? 'instant' then (typed -> 'instant')::float8
    else date_part('epoch', (
        to_timestamp(coalesce(typed -> 'clock', typed -> 'day')::float8) at time zone 'UTC'
    )::timestamptz)
end;

-- Values are sorted by this and, if they have none, by their text.
create or replace function ragsql._sort_number(typed jsonb) returns numeric
language sql stable parallel safe
return case
    when jsonb_typeof(typed -> 'instant') = 'number' then (typed -> 'instant')::numeric
    when jsonb_typeof(typed -> 'number') = 'number' then (typed -> 'number')::numeric
    when jsonb_typeof(typed -> 'seconds') = 'number' then (typed -> 'seconds')::numeric
    else ragsql._start(typed)::numeric
end;

-- As people sort text: with no regard to case or accents, whatever the server's locale.
create or replace function ragsql._sort_text(value jsonb, typed jsonb) returns text
language sql immutable parallel safe
return case
    when typed ?| '{date,number,seconds}' then null
    else lower(ragsql._unaccented(value #>> '{}'))
end;

-- 1 for now or later, and half as much for each half-life before. What is no time gives 0.
create or replace function ragsql._recency(typed jsonb, half_life_days float8) returns float8
language plpgsql stable parallel safe as $$
declare
    most_halvings constant integer := 100;  -- Many more would underflow.
    days constant float8 := (date_part('epoch', now()) - ragsql._start(typed)) / 86400;
begin
    if days is null then
        return 0;
    end if;
    return 0.5 ^ least(most_halvings, greatest(days / half_life_days, 0));
end $$;
