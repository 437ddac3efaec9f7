-- breaking: yes
-- functions: 2985e955648e5355

alter table ragsql._collections
add column data_tables text generated always as ('ragsql._data_tables_' || id::text) stored,
add column data_rows text generated always as ('ragsql._data_rows_' || id::text) stored;

-- The tables in documents: those of CSV files, sheets and JSON lists.
create table ragsql._data_tables (
    id bigint not null,  -- that of the first parent that holds its text
    document_id bigint not null,
    row_count integer not null,  -- without the totals
    name text,  -- unique in its document; a CSV file's has none
    -- In order, each with `name` and `type`. It may have a `unit`, a `doubt` that kept it text, and
    -- the numbers of its cells that are `empty`, or `untyped` since they are not of its type.
    columns jsonb not null
);

create table ragsql._data_rows (
    document_id bigint not null,
    table_id bigint not null,
    position integer not null,
    first_parent integer not null,  -- the positions of the parents that hold its line of the text
    last_parent integer not null,
    is_total boolean not null,  -- it only adds up other rows
    cells jsonb not null,  -- the typed values by column, without the empty ones
    written jsonb  -- the text of those cells that is not simply their value's
);

alter table ragsql._data_tables replica identity full;
alter table ragsql._data_rows replica identity full;

do $$
declare
    c record;
    t text;
    g record;
begin
    for c in select * from ragsql._collections loop
        execute format($sql$
            create table %1$s (primary key (id), foreign key (id) references %3$s on delete cascade)
                inherits (_data_tables);
            create table %2$s (
                primary key (table_id, position),
                foreign key (table_id) references %1$s on delete cascade
            ) inherits (_data_rows) with (toast_tuple_target = 8160);
        $sql$, c.data_tables, c.data_rows, c.parents);
        foreach t in array array[c.data_tables, c.data_rows] loop
            perform ragsql._make_private(t);
            for g in select * from ragsql._grants(c.parents) loop
                execute format('grant %s on %s to %s', g.privilege, t, g.grantee);
            end loop;
        end loop;
    end loop;
end $$;

-- It gives the heading too.
drop function if exists ragsql._read_parents;
