-- The way in to the encoder. Beside it, a search uses only the tokenizer, to judge typing errors.

create or replace view ragsql._readable_models with (security_barrier) as
select m.*
from ragsql._models as m
where m.id in (select c.model_id from ragsql._readable_collections as c)
offset 0;  -- As in ragsql._readable_collections.

create or replace function ragsql.embed(content text, collection text default 'default')
returns vector
language plpgsql stable strict set search_path from current as $$
declare
    c constant _collections := _collection(collection);
    m _models;
begin
    select * into m from _readable_models where id = c.model_id;
    if not found then
        raise exception 'the embedder of collection "%" (%) is not in the database',
            c.name, c.embedder
            using errcode = 'object_not_in_prerequisite_state',
                  hint = format('Pass the query''s vector as embedding, or, for a BERT model, run: '
                                'ragsql collections load-weights %s', _shell_word(c.name));
    end if;
    return _encode(m, (m.config ->> 'prompt') || _query_text(content));
end $$;
comment on function ragsql.embed is
'The vector of a query, from the collection''s own model. It reads the first 128 tokens.';
