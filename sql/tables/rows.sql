-- Reading the tables that documents hold.

-- Those of the documents in a scope, in order. A document that waits for a worker has none.
create or replace function ragsql._tables_in(s ragsql._scope)
returns table (id bigint, uri text, name text, row_count integer, columns jsonb)
language plpgsql stable set search_path from current as $$
begin
    return query execute format($sql$
        select t.id, d.uri collate "default", t.name, t.row_count, t.columns
        from %s as t join %s as d on d.id = t.document_id
        where d.digest is not null and %s
        order by d.uri, t.id
    $sql$, (s.c).data_tables, (s.c).documents, s.on_document);
end $$;

-- The table that a caller names. A document that is out of scope looks like one that is not there.
create or replace function ragsql._named_table(
    s ragsql._scope, uri text, name text, out id bigint, out columns jsonb
)
language plpgsql stable set search_path from current as $$
declare
    names_in_hint constant integer := 20;
    columns_in_hint constant integer := 4;
    d record;
    choices text[];
    fitting bigint;
begin
    execute format($sql$
        select d.id, d.digest is null as is_waiting, d.metadata ->> 'format' as format from %s as d
        where d.uri in ($1, normalize($1, nfc), normalize($1, nfd)) and %s
        order by d.uri = $1 desc limit 1
    $sql$, (s.c).documents, s.on_document) into d using uri;
    if d.id is null then
        raise exception 'collection "%" has no document "%"', (s.c).name, uri
            using errcode = 'undefined_object',
                  hint = 'Pass a uri as the view ragsql.documents has it. '
                         'A file that was read as records has no table.';
    elsif d.is_waiting then
        raise exception 'no worker has finished "%", so it has no table yet', uri
            using errcode = 'object_not_in_prerequisite_state', hint = 'Run: ragsql worker --once';
    end if;

    select array_agg(format('%L (rows: %s; columns: %s)', t.name, t.row_count, heads) order by t.id),
           count(*) filter (where is_meant),
           min(t.id) filter (where is_meant), (array_agg(t.columns) filter (where is_meant))[1]
    into choices, fitting, id, columns
    from _tables_in(_narrowed(s, format('d.id = %s', d.id))) as t,
         lateral (select _named_table.name is null or t.name = _named_table.name) as m(is_meant),
         lateral (
             select string_agg(case when n > columns_in_hint then '…' else col ->> 'name' end, ', ')
             from jsonb_array_elements(t.columns) with ordinality as c(col, n)
             where n <= columns_in_hint + 1) as h(heads);
    if choices is null then
        raise exception '"%" has no table', uri
            using errcode = 'undefined_object',
                  hint = case d.format
                      when 'html' then 'It is a web page, whatever its name, and its tables are '
                                       'only text. Save them as .xlsx or .csv.'
                      else 'Name a CSV file, a workbook or a JSON list. '
                           'If an older ragsql stored it, run: ragsql ingest' end;
    elsif fitting <> 1 then
        raise exception '"%" has %', uri, coalesce('no table "' || name || '"', 'several tables')
            using errcode = 'invalid_parameter_value',
                  hint = 'Pass as name one of: ' || array_to_string(choices[:names_in_hint], ', ');
    end if;
end $$;

create or replace function ragsql.table_rows(
    uri text, collection text default 'default', name text default null, options jsonb default null
) returns setof jsonb
language plpgsql stable set search_path from current set jit = off set work_mem = '64MB'
set enable_sort = off as $$  -- The key has the rows in order.
declare
    c constant _collections := _collection(collection);
    t constant record := _named_table(
        (_scopes(_request_of(null, collection, null, options, '{}', '{}')))[1], uri, name);
    gaps constant jsonb := (
        select jsonb_object_agg(col ->> 'name', null::text)
        from jsonb_array_elements(t.columns) as col where col ? 'empty');
begin
    return query execute format(
        'select %s from %s where table_id = $1 and not is_total order by position',
        case when gaps is null then 'cells' else '$2 || cells' end, c.data_rows) using t.id, gaps;
end $$;
comment on function ragsql.table_rows is
'The rows of a CSV file, a sheet or a JSON list, in order, with typed values and without totals.';
