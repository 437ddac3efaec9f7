select rank, round(score::numeric, 2) as score, split_part(uri, '/', -1) as file, heading
from ragsql.search('what happens if the power fails during an import', 'demo', k => 3);
