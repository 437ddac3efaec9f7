-- Storing the tables that documents hold: those of CSV files, sheets and JSON lists.

-- A table's id is that of the first parent that holds its text. So it goes whenever that text does,
-- and no write of a document has to know of it.
create or replace function ragsql._create_data_tables(c ragsql._collections) returns void
language plpgsql set search_path from current as $$
begin
    execute format($sql$
        create table %1$s (primary key (id), foreign key (id) references %3$s on delete cascade)
            inherits (_data_tables);
        create table %2$s (
            primary key (table_id, position),
            foreign key (table_id) references %1$s on delete cascade
        ) inherits (_data_rows) with (toast_tuple_target = 8160);
    $sql$, c.data_tables, c.data_rows, c.parents);
end $$;

-- Adds a table to a document whose parents are stored. Returns its id, for its rows to follow.
create or replace function ragsql._add_data_table(
    c ragsql._collections, document_id bigint, first_parent integer, name text, columns jsonb,
    row_count integer, out id bigint
)
language plpgsql set search_path from current set enable_seqscan = off set jit = off as $$
begin
    execute format($sql$
        insert into %s (id, document_id, name, columns, row_count)
        select id, document_id, $3, $4, $5 from %s where document_id = $1 and position = $2
        returning id
    $sql$, c.data_tables, c.parents)
    into strict id using document_id, first_parent, name, columns, row_count;
end $$;

create or replace function ragsql._add_data_rows(
    c ragsql._collections, document_id bigint, table_id bigint, data_rows jsonb
) returns void
language plpgsql set search_path from current as $$
begin
    execute format($sql$
        insert into %s (
            document_id, table_id, position, first_parent, last_parent, is_total, cells, written)
        select $1, $2, * from jsonb_to_recordset($3) as r(
            position integer, first_parent integer, last_parent integer, is_total boolean,
            cells jsonb, written jsonb)
    $sql$, c.data_rows) using document_id, table_id, data_rows;
end $$;
