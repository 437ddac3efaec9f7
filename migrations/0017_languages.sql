-- breaking: yes
-- functions: 0

alter table ragsql._documents add column language text;

drop function if exists ragsql._put;
drop function if exists ragsql._facets;
