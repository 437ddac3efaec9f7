-- breaking: yes
-- functions: 3c7fb5b1e1602be5

-- What a caller may see of a collection, and has asked to see. The conditions are SQL.
create type ragsql._scope as (
    c ragsql._collections,
    visible text,  -- on a document `d`: a policy shows its row
    filters text,  -- on `d`: it passes the request's filters
    on_document text,  -- both of those
    on_parent text,  -- on a parent `p`: it holds the quoted phrases, and no word that is ruled out
    uris text[],  -- no other document passes
    has_phrases boolean,
    on_chunk text,  -- a search adds these two: all of the above as a condition on `parent_id`,
    chunk_ids bigint[]  -- or, if few chunks pass, as their list
);

alter type ragsql._request add attribute "where" jsonb;

drop function if exists
ragsql._around, ragsql._document_condition, ragsql._filter_condition, ragsql._list_documents,
ragsql._scope;
