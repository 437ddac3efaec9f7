-- A query that is a parent's own heading: a section's, a record's title, or a name in code.

-- The name that a query asks for, behind its owner's. "Where is Session.send defined?" asks for
-- send, of Session. A question mark after a lone word is part of the name, as in Ruby.
create or replace function ragsql._sought(query text, out owner text, out name text)
language plpgsql immutable parallel safe as $$
declare
    kind constant text :=
        'class|def|enum|fn|fun|func|function|interface|macro|method|module|struct|trait|type';
    asking constant text := '^(?:(?:where|what|is|are|the|definition|of|' || kind || ') )+'
        '|(?: (?:' || kind || '))? (?:defined|declared|implemented|definition)$|\(\)';
begin
    query := case when query like '% %' then rtrim(query, ' ?') else query end;
    query := replace(regexp_replace(query, asking, '', 'gi'), '::', '.');
    owner := split_part(query, '.', -2);
    name := split_part(query, '.', -1);
end $$;

-- How well the last of some headings is what a query asks for, or null. Letter case tells a class
-- from a function, and a name from a word. A heading such as "Cart {add, total}" has each name.
create or replace function ragsql._heading_match(headings text, query text) returns float8
language plpgsql immutable parallel safe as $$
declare
    in_another_case constant float8 := 0.5;
    last constant text := split_part(headings, ' > ', -1);
    typed constant text := btrim(translate(query, '"`', ''), E' \t\r\n');
begin
    return (
        select max(case
            when own = typed or own = sought.name and strpos(headings, sought.owner) > 0 then 1
            when lower(own) = lower(typed) then in_another_case end)
        from ragsql._sought(typed) as sought,
             unnest(case when last like '% {%}' then regexp_split_to_array(left(last, -1), ' \{|, ')
                         else array[last] end) as own);
end $$;

-- A quick test that spares nearly all parents that one. No heading has over 200 characters.
create or replace function ragsql._may_match_heading(headings text, query text) returns boolean
language sql immutable parallel safe
return headings <> '' and length(query) <= 200 and (
    headings like '%}'
    or length(split_part(headings, ' > ', -1)) <= length(query)
    and strpos(lower(query), lower(split_part(headings, ' > ', -1))) > 0
);
