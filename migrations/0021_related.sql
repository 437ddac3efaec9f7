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

drop function if exists
ragsql._claim_jobs, ragsql._create_triggers, ragsql._has_triggers, ragsql._put_text,
ragsql._rendered_columns, ragsql._row_sql, ragsql._write_sql;
