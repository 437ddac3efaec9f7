-- Checks and limits on what callers pass.

create or replace function ragsql._require(holds boolean, message text, hint text) returns void
language plpgsql immutable as $$
begin
    if holds is not true then
        raise exception using message = message, hint = hint, errcode = 'invalid_parameter_value';
    end if;
end $$;

create or replace function ragsql._check_options(options jsonb, known text[]) returns void
language plpgsql immutable set search_path from current as $$
declare
    hint constant text := 'Pass null, or an object with keys of: ' || array_to_string(known, ', ');
begin
    if options is not null then
        perform _require(jsonb_typeof(options) = 'object', 'the options or request is not a JSON object',
                         hint);
        perform _require(key = any(known), format('unknown option "%s"', key), hint)
        from jsonb_object_keys(options) as key;
    end if;
end $$;

-- A name as a hint's command must have it.
create or replace function ragsql._shell_word(word text) returns text
language sql immutable parallel safe
return case
    when word ~ '^[A-Za-z0-9_@%+=:,./-]+$' then word
    else '''' || replace(word, '''', '''"''"''') || ''''
end;
