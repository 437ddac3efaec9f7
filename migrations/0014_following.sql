-- breaking: yes
-- functions: 23d403771e73540a

alter table ragsql._collections add column binding jsonb;

alter table ragsql._documents
add column fingerprint bigint,
add column interim bigint not null default 0;

alter table ragsql._changes
alter uri drop not null,
alter metadata type jsonb using case
    when pg_input_is_valid(metadata::text, 'jsonb') then metadata::jsonb
end,
add column replaces bigint,
add column fingerprint bigint;

create type ragsql._change as (
    id bigint,
    uri text collate "C",
    title text,
    metadata jsonb,
    content text,
    replaces bigint,
    fingerprint bigint
);

create table ragsql._bookmarks (stamp text, after text);
alter table ragsql._bookmarks replica identity full;

alter type ragsql._scope add attribute is_guarded boolean,
add attribute may_lack_rows boolean;

do $$
declare
    c record;
begin
    for c in select id, documents, changes, follows from ragsql._collections loop
        execute format(
            'alter table %s drop constraint _documents_%s_uri_key, add unique (uri, interim)',
            c.documents, c.id);
        if c.follows is not null then
            execute format('drop policy if exists followed_rows on %s;
                            alter table %s alter id drop default', c.documents, c.changes);
        end if;
    end loop;
end $$;

alter table ragsql._upkeep
drop column backfill_after,
drop column is_withheld,
add column read_as text,
add column swept_stamp text,
add column swept_at timestamptz,
add column stored_as jsonb;

drop function if exists
ragsql._add_parents, ragsql._apply_at_once, ragsql._apply_change, ragsql._apply_changes,
ragsql._backfill, ragsql._clear, ragsql._copy_grants, ragsql._create_readers,
ragsql._create_trigger_function, ragsql._create_triggers, ragsql._describe_columns,
ragsql._document_columns, ragsql._health, ragsql._holders, ragsql._is_small_write,
ragsql._key_columns, ragsql._labels, ragsql._maintain, ragsql._open_source, ragsql._other_joins,
ragsql._put, ragsql._put_row, ragsql._put_text, ragsql._quiet_scope, ragsql._require_every_row,
ragsql._row_test, ragsql._source, ragsql._source_columns, ragsql._statistics, ragsql._take_rows,
ragsql._term_counts, ragsql._tidy, ragsql._visibility, ragsql._may_read_source,
ragsql._postings_lists, ragsql._claim_jobs;
