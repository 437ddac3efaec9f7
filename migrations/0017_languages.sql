-- breaking: yes

alter table ragsql._documents add column language text;
alter table ragsql._collections add column is_english_only boolean;
alter type ragsql._query add attribute crossing float8;

-- The next reindex tells the languages of what is stored.
alter table ragsql._upkeep add column told_to bigint;
update ragsql._upkeep set told_to = 0
where true;

drop function if exists ragsql._put;
drop function if exists ragsql._facets;
drop function if exists ragsql._new_document;
