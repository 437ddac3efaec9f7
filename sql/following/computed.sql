-- The functions of a collection whose layout has expressions.
--
-- A fingerprint vouches for a row's own columns. To vouch for the text of related tables, one must
-- run the expressions, which is too slow for every row that a search tests. So a search does that
-- only for the documents in doubt: those that a change names, or all of them while the stamp says
-- that a write may have passed unseen.
--
--   _composed_N(uri, with_former)   the document that a row gives now, in the caller's sight
--   _matches_N(uri, digest)         whether that has this digest
--   _doubt_N()                      true if all are in doubt, false if some are, and else null
--   _is_current_N(uri, id, doubt)   whether a document is beyond doubt, or matches
--
-- The last two run as ragsql's owner, since a reader may have no right on an exposed table. They
-- tell their caller only whether a worker is behind.

-- A query for _composed_N. A former layout's document counts only if the present one keeps its row.
create or replace function ragsql._composing_sql(c ragsql._collections) returns text
language plpgsql stable set search_path from current as $$
declare
    f constant record := _source_facts(c);
begin
    perform _require(f.source is not null and f.fault is null, f.fault, f.fix);
    return (
        select string_agg(concat_ws(
            ' and ', _documents_sql(c, layout, _qualified(f.source)), _uri_test(c, '$1'),
            case when place > 1 then concat_ws(' and ', '$2', c.follows #>> '{compiled,where}') end
        ), ' union all ' order by place)
        from jsonb_array_elements(_showing_layouts(c)) with ordinality as layouts(layout, place)
        where _labels_of(layout) <@ array(select label from _source_columns(c) where name is not null)
            and (_related_fault(c, layout, f.source)).fault is null);
end $$;

-- The same, by the tables as they are now.
create or replace function ragsql._compose(number integer, uri text, with_former boolean)
returns setof ragsql._change
language plpgsql stable set search_path from current as $$
begin
    return query execute (
        select _composing_sql(row(c.*)::_collections)
        from _readable_collections as c where id = number
    ) using uri, with_former;
end $$;

-- What a row gives if an expression fails on it.
create or replace function ragsql._failed_row(number integer, uri text, fault text)
returns setof ragsql._change
language plpgsql stable set search_path from current as $$
declare
    c _collections;
    r _change;
begin
    select * into strict c from _readable_collections where id = number;
    select uri, fault into r.uri, r.fault;
    execute format('select %s from %s as t where %s', (_row_sql(c, c.follows)).fingerprint,
                   _source(c), _uri_test(c, '$1')) into r.fingerprint using uri;
    if r.fingerprint is not null then
        return next r;
    end if;
end $$;

-- The test that the names in a collection's expressions stand for what they do now.
create or replace function ragsql._same_names_sql(c ragsql._collections) returns text
language plpgsql stable set search_path from current as $$
begin
    return (
        select coalesce(string_agg(distinct test, ' and '), 'true')
        from jsonb_array_elements(c.follows || coalesce(c.binding -> 'former', '[]')) as layout,
        lateral (
            select format('to_regclass(%L)::oid is not distinct from %L', name, relation::oid)
            from _read_tables(layout)
            union all
            select format('to_regprocedure(%L)::oid is not distinct from %L', name, function::oid)
            from _called_functions(layout)
        ) as tests(test));
end $$;

create or replace function ragsql._create_computing(c ragsql._collections, is_readable boolean)
returns void
language plpgsql set search_path from current as $$
declare
    composed constant text := _source_object(c, 'composed');
    matches constant text := _source_object(c, 'matches');
    f record;
begin
    for f in select * from (values
        (composed || '(text, boolean)', 'setof _change rows 1', format(
            '%s set extra_float_digits = 1 set plan_cache_mode = force_generic_plan '
            'set enable_seqscan = off set jit = off', _steady_settings()
        ), format($body$
            #variable_conflict use_column
            declare
                is_bound boolean;
            begin
                begin
                    is_bound := %s;
                exception when others then
                    null;  -- The table has another name now.
                end;
                if is_bound then
                    return query %s;
                else
                    return query select * from _compose(%s, $1, $2);
                end if;
            exception when data_exception or cardinality_violation or program_limit_exceeded
                or plpgsql_error
            then
                return query select * from _failed_row(%3$s, $1, sqlerrm);
            end
        $body$, case when is_readable then _bound_test(c) || ' and ' || _same_names_sql(c)
                     else 'false' end,
            case when is_readable then _composing_sql(c) else 'select' end, c.id)),
        (matches || '(text, bytea)', 'boolean', '', format($body$
            begin
                return exists (
                    select from %s($1, true) as r where ($2 = _row_digest(r)) is not false);
            exception when others then
                return false;
            end
        $body$, composed)),
        (_source_object(c, 'doubt') || '()', 'boolean',
            'security definer set enable_seqscan = off set jit = off', case
            when c.binding -> 'former' <> '[]' then 'begin return true; end'
            when not _is_related(c.follows) then 'begin return null; end'
            else format($body$
                begin
                    return case
                        when (select split_part(swept_stamp, ' ', 2) from %1$s) is distinct from (
                            select _related_stamp(%3$L, to_regproc(%4$L),
                                                  last_value + is_called::integer)
                            from %5$s) then true
                        when (select min(id) from %2$s) is null then null
                        else exists (select from %2$s where uri = '' and watched is not null) end;
                end
            $body$, c.upkeep, c.changes, c.follows, _source_object(c, 'note'),
                _source_object(c, 'missed')) end),
        (_source_object(c, 'is_current') || '(text, bigint, boolean)', 'boolean',
            'strict security definer set enable_seqscan = off set jit = off', format($body$
            begin
                if $3 or exists (select from %s where uri = $1) then
                    return not exists (
                        select from (select * from %s where id = $2 and uri = $1 offset 0) as d
                        where not %s(d.uri, d.put_digest));
                end if;
                return true;
            end
        $body$, c.changes, c.documents, matches))
    ) as functions(name, type, manner, body)
    loop
        execute format($sql$
            create or replace function %1$s returns %2$s language plpgsql stable
            set search_path from current %3$s as %4$L;
            alter function %1$s owner to %5$s;
            grant execute on function %1$s to public
        $sql$, f.name, f.type, f.manner, f.body, _owner());
    end loop;
end $$;
