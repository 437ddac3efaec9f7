-- breaking: yes
-- functions: 2a72fdb081707acc

alter type ragsql._query
add attribute language text,
add attribute languages text[],
add attribute repeated_weight float8,
add attribute has_synonyms boolean;

drop function if exists
ragsql._labels, ragsql._marked_words, ragsql._highlights, ragsql._synonyms_in, ragsql._statistics,
ragsql._query_lexemes, ragsql._other_joins, ragsql._with_alternative, ragsql._with_phrases,
ragsql._without_words, ragsql._completions, ragsql._corrections, ragsql._is_hyphenated,
ragsql._respelt, ragsql._with_alternatives;
