-- breaking: yes

create type ragsql._part as (format text, name text, text text, bytes bytea);

alter type ragsql._change
add attribute parts ragsql._part[],
add attribute watched text,
add attribute fault text;

alter table ragsql._changes
add column parts ragsql._part[],
add column watched text,
add column fault text;
alter table ragsql._changes alter parts set storage external;

alter table ragsql._jobs add column parts ragsql._part[];

-- Rows with blocks of HTML were stored with their tags. A sweep reads them again.
do $$
declare
    c record;
begin
    for c in select documents, upkeep from ragsql._collections where binding is not null loop
        execute format($sql$
            with marked as (
                update %s set put_digest = ''
                where put_digest is not null and content ~ '(?n)^ {0,3}<[a-zA-Z/!?]' returning id)
            update %s set swept_stamp = null where exists (table marked)
        $sql$, c.documents, c.upkeep);
    end loop;
end $$;

drop function if exists
ragsql._claim_jobs, ragsql._create_triggers, ragsql._has_triggers, ragsql._put_text,
ragsql._rendered_columns, ragsql._row_sql, ragsql._write_sql;
