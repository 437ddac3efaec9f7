-- breaking: yes
-- functions: 23d403771e73540a

-- A user's view may need these views to stay, so they are emptied until they are loaded again.
do $$
declare
    name text;
begin
    foreach name in array '{ragsql.documents, ragsql.parents, ragsql.chunks}'::text[] loop
        continue when to_regclass(name) is null;
        execute format('create or replace view %1$s as select (null::%1$s).*', name);
    end loop;
end $$;

drop view if exists ragsql._plain_collections;

drop function if exists
ragsql._document_text, ragsql._followed_chunks, ragsql._followed_documents,
ragsql._followed_parents, ragsql._likely_words, ragsql._list_parents, ragsql._metadata_keys,
ragsql._original, ragsql._quiet_visibility, ragsql._summary;
