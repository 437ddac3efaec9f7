-- The times that texts spell, and the day that a document is about. A text is read alike in any
-- locale, time zone and DateStyle, so that its reading can be stored.

-- The time that a text spells. Its type is one of these, or null if it spells none:
--   day           2024-06-03, June 3, 2024 or 25/06/2024
--   clock         a day with a time, and no zone
--   instant       a day with a time and a zone. Its value is in UTC.
--   unclear_date  03/06/2024, which has no value
-- PostgreSQL does the reading. The patterns keep from it what it would have to guess at.
create or replace function ragsql._as_time(spelt text, out type text, out value timestamp)
language plpgsql immutable parallel safe as $$
declare
    year_first constant text := '[0-9]{4}[-/.][0-9]+[-/.][0-9]+';
    month_by_name constant text :=
        '(?:[a-z]+,? +)?(?:[0-9]+\.?[ -][a-z]+\.?|[a-z]+\.? +[0-9]+),?[ -][0-9]{4}';
    clock constant text := '[0-9]+:[0-9:.]+(?: ?[ap]m)?';
    zone constant text := ' ?(?:z|[-+][0-9:]+|utc|[a-z]+t|[a-z]+/[a-z_/]+)';
    known_forms constant text := '^(?:' || year_first || '|' || month_by_name || ')'
        || '(?:(?:t|,? +)' || clock || '(?:' || zone || ')?)?$';
    -- With a year of two digits it takes slashes, since 1.2.10 is a version.
    year_last constant text :=
        '^([0-9]{1,2})(?:[-/.]([0-9]{1,2})[-/.]([0-9]{4})|/([0-9]{1,2})/([0-9]{2}))((?:,? .*)?)$';
    part text[];
    month integer;
    day integer;
begin
    if spelt in ('infinity', '-infinity') then
        select 'instant', spelt::timestamp into type, value;
        return;
    elsif length(spelt) > 100 or spelt !~ '[0-9]{4}|[0-9]/[0-9]' then
        return;
    end if;

    spelt := lower(btrim(spelt) collate "C");
    if spelt ~ year_last then
        part := array_remove(regexp_match(spelt, year_last), null);
        month := least(part[1]::integer, part[2]::integer);
        day := greatest(part[1]::integer, part[2]::integer);
        if 0 < month and month < day and day <= 12 then
            type := 'unclear_date';
            return;
        end if;
        spelt := format('%s-%s-%s%s', to_char(to_date(part[3], 'YY'), 'YYYY'), month, day, part[4]);
    elsif strpos(spelt, ' ') > 0 then
        spelt := regexp_replace(spelt, '([0-9])(?:st|nd|rd|th)(?: of)?', '\1');
    end if;

    if spelt !~ known_forms or not pg_input_is_valid(spelt, 'timestamptz') then
        return;
    elsif spelt ~ (clock || zone || '$') then
        type := 'instant';
        value := spelt::timestamptz at time zone 'UTC';
    else
        type := case when strpos(spelt, ':') > 0 then 'clock' else 'day' end;
        value := spelt;
    end if;
end $$;

-- The day that a text spells, in its writer's zone. Else null.
create or replace function ragsql._day(spelt text) returns date
language plpgsql immutable parallel safe as $$
begin
    if isfinite((ragsql._as_time(spelt)).value) then
        return (ragsql._as_time(regexp_replace(spelt, '(?:[Tt]|,? +)[0-9]+:.*', ''))).value;
    end if;
    return null;
end $$;

-- The first whole date in a file's name, or else in folders such as 2026/03/14, or else the first
-- day of a month in either. Digits that go on, or that follow "v" or "no", are some other number.
create or replace function ragsql._day_in_path(path text) returns date
language plpgsql immutable parallel safe as $$
declare
    year constant text := '((?:19|20)[0-9]{2})';
    two constant text := '([0-9]{2})';
    month constant text := '(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?'
        '|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)';
    gap constant text := '[-_ .,]{1,2}';
    opening constant text :=
        '(?<![0-9]|[0-9]\.|#|(?:^|[^a-z])(?:v|(?:version|no|nr|number)[-_ .]{0,2}))';
    ending constant text := '(?![0-9]|\.[0-9])';
    name text;
    form record;
    part text[];
    day date;
begin
    if path !~ year then
        return null;
    end if;
    path := lower(right(path, 1000) collate "C");
    name := split_part(path, '/', -1);
    for form in select * from (values
        (name, opening || year || '[-_ ]' || two || '[-_ ]' || two || '(?![0-9])', '%s-%s-%s'),
        (name, opening || year || '\.' || two || '\.' || two || ending, '%s-%s-%s'),
        (name, opening || year || two || two || '(?:[0-2][0-9][0-5][0-9][0-5][0-9])?' || ending,
         '%s-%s-%s'),
        -- No country puts the month first between dots. Between dashes, it must be clear.
        (name, opening || two || '\.([0-9]{1,2})\.' || year || ending, '%3$s-%2$s-%1$s'),
        (name, opening || two || '[-_]' || two || '[-_]' || year || ending, '%s-%s-%s'),
        (name, opening || '([0-9]{1,2})' || gap || month || gap || year || ending, '%s %s %s'),
        (name, '(?<![a-z])' || month || gap || '([0-9]{1,2})' || gap || year || ending, '%s %s %s'),
        (path, '(?:^|/)' || year || '/' || two || '/' || two || '(?:/|\.[a-z]|$)', '%s-%s-%s'),
        (name, opening || year || '[-_]' || two || '(?![-_.]?[0-9])', '%s-%s-01'),
        (name, '(?<![a-z])' || month || gap || year || ending, '1 %s %s'),
        (path, '(?:^|/)' || year || '/' || two || '(?:/|\.[a-z])', '%s-%s-01')
    ) as forms(place, pattern, spelling) loop
        for part in select regexp_matches(form.place collate "C", form.pattern, 'g') loop
            day := (ragsql._as_time(format(form.spelling, variadic part))).value;
            if day is not null then
                return day;
            end if;
        end loop;
    end loop;
    return null;
end $$;

-- The day that a document is about, as ISO text. A key such as 20260314 is no file's name.
create or replace function ragsql._dated(
    uri text, file_uri text, metadata jsonb, modified timestamptz
) returns text
language plpgsql stable parallel safe as $$
declare
    spelt text;
    day date;
begin
    for spelt in
        select metadata ->> key
        from jsonb_object_keys(case jsonb_typeof(metadata) when 'object' then metadata end) as key
        where lower(key collate "C") = 'date' order by key collate "C" desc
    loop
        day := coalesce(day, ragsql._day(spelt));
    end loop;
    if day is null and uri ^@ (file_uri || '/') then  -- It is in an archive.
        day := ragsql._day_in_path(split_part(substr(uri, length(file_uri) + 1), '#', 1));
    elsif day is null and (file_uri is not null or uri ~ '/|\.[A-Za-z]') then
        day := ragsql._day_in_path(coalesce(file_uri, uri));
    end if;
    if day is null and metadata ? 'modified' then
        day := ragsql._day(metadata ->> 'modified');
    end if;
    return to_char(coalesce(day, modified at time zone 'UTC'), 'YYYY-MM-DD');
end $$;
