-- What every role may do. It gets no more, since a migration suspends any default privileges.

-- A migration calls this last. It leaves alone what was there before, since that may be a user's
-- own table, or have the rights that an administrator chose.
create or replace function ragsql._set_first_rights(older oid[]) returns void
language plpgsql set search_path from current as $$
declare
    readable constant name[] := '{
        collections, collection_status, documents, parents, chunks, _migrations,
        _readable_collections, _readable_models, _model_letters, _model_pieces, _model_matrices}';
    r record;
begin
    for r in
        select oid::regclass, relname, coalesce(_chat_rights(relname), _log_rights(relname)) as rights
        from pg_class
        where relnamespace = 'ragsql'::regnamespace and relkind in ('r', 'v')
            and oid not in (select unnest(older)) and oid not in (select inhrelid from pg_inherits)
    loop
        if r.rights is not null then
            execute format('grant %s on %s to public', r.rights, r.oid);
        elsif r.relname = any(readable) then
            execute format('grant select on %s to public', r.oid);
        end if;
    end loop;
end $$;
