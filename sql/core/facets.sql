-- A document's facets: what filters, counts, boosts and sorting see of it.

-- ISO text in UTC, of one width, so that it sorts as the times do.
create or replace function ragsql._iso(moment timestamptz) returns text
language sql stable parallel safe
return to_char(moment at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"+00:00"');

-- A file's suffix. The uri of any other document may just end like one, as example.com does.
create or replace function ragsql._format(uri text, file_uri text) returns text
language sql immutable parallel safe
return coalesce(
    substring(regexp_replace(lower(file_uri), '\.gz$', '') from '[^/]\.([a-z0-9]{1,10})$'),
    substring(lower(uri) from '\.(md|txt|rst|html?|csv|jsonl?)$'),
    'txt'
);

-- An accent can be stored with its letter or, as macOS does, after it. Facets and filters both get
-- the first form, unless an escape such as \n would then take an accent.
create or replace function ragsql._composed(value jsonb) returns jsonb
language plpgsql stable parallel safe as $$
begin
    if value::text is normalized or not pg_input_is_valid(normalize(value::text), 'jsonb') then
        return value;
    end if;
    return normalize(value::text);
end $$;

create or replace function ragsql._facets(
    uri text, file_uri text, title text, metadata jsonb, modified timestamptz,
    language text default null
) returns jsonb
language sql stable parallel safe
return ragsql._composed(
    jsonb_build_object('modified', ragsql._iso(modified), 'format', ragsql._format(uri, file_uri))
    || jsonb_strip_nulls(jsonb_build_object('language', language))
    || metadata || jsonb_build_object('uri', uri, 'title', title)
    || jsonb_build_object('dated', coalesce(
        metadata -> 'dated', to_jsonb(ragsql._dated(uri, file_uri, metadata, modified))
    ))
);

-- The value of a key, or of a path such as author.name. JSON's null counts as none.
create or replace function ragsql._facet(facets jsonb, key text) returns jsonb
language sql immutable parallel safe
return nullif(coalesce(facets -> key, facets #> string_to_array(key, '.')), 'null');

-- Equal for two texts that SQL is given, if storing the second would change nothing.
create or replace function ragsql._put_digest(content text, title text, metadata jsonb)
returns bytea
language sql stable parallel safe
return sha256(convert_to(jsonb_build_array(content, title, metadata)::text, 'utf8'));
