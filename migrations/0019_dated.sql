-- breaking: yes

-- Each document's facets gain `dated`, once the functions are loaded: see _complete_stored_facets.

-- The first two give other columns, and the rest are gone.
drop function if exists
ragsql._around, ragsql._health, ragsql._is_confined_to, ragsql._metadata_keys,
ragsql._type_stored_facets;
