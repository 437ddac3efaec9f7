-- functions: 5bc1d78daf3e32ff

-- `like` may name a collection too.
alter type ragsql._request alter attribute "like" type jsonb;
drop function if exists ragsql._with_example;

-- A title's terms are marked, in the chunks and in their postings.
drop function if exists ragsql._labels, ragsql._impact, ragsql._scored;
