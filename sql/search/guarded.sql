-- The keyword index, for a tenant or under a followed table's policy. It is read through the views
-- of following/index_views.sql, so a word that only hidden rows hold is like one that no row holds.

create or replace function ragsql._look_up(
    s ragsql._scope, terms text[], prefix text, weights float8[] default null,
    budget float8 default null, heaviest float8 default null, witnesses bigint[] default null
) returns void
language plpgsql stable as $$
begin
    perform set_config('ragsql.' || name, coalesce(value, ''), true) from (values
        ('terms', coalesce(terms, '{}')::text), ('prefix', prefix), ('weights', weights::text),
        ('budget', budget::text), ('heaviest', heaviest::text),
        ('chunks', s.chunk_ids::text), ('chunk_count', cardinality(s.chunk_ids)::text),
        ('witnesses', witnesses::text), ('of_tenant', s.tenant)
    ) as setting(name, value);
end $$;

-- The commonest of these terms, and of those that begin so, that a visible chunk holds.
create or replace function ragsql._seen_terms(
    s ragsql._scope, terms text[], prefix text default null, most integer default null,
    witnesses bigint[] default null
) returns table (term text, holders bigint)
language plpgsql stable set search_path from current set enable_seqscan = off as $$
begin
    perform _look_up(s, terms, prefix, witnesses => witnesses);
    return query execute format('select term collate "default", holders from %s($1)',
                                _source_object(s.c, 'seen_terms')) using most;
end $$;

-- The best chunks in scope that hold them.
create or replace function ragsql._seen_holders(
    s ragsql._scope, terms text[], most integer, prefix text default null,
    weights float8[] default null, budget float8 default 5000, heaviest float8 default 0
) returns table (id bigint, document_id bigint)
language plpgsql stable set search_path from current set enable_seqscan = off
set enable_mergejoin = off set work_mem = '64MB' as $$
begin
    perform _look_up(s, terms, prefix, weights, budget, heaviest);
    return query execute format(case  -- The view itself tests what is visible, and what is listed.
        when _is_filtered(s) and s.chunk_ids is null
            then 'select id, document_id from %s where %s limit $1'
        else 'select id, document_id from %s($1)'
    end, _source_object(s.c, 'seen_postings'), s.on_chunk) using most;
end $$;
