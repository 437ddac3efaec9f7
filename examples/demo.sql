select rank, round(score::numeric, 2) as score, split_part(uri, '/', -1) as file, heading
from ragsql.search('how do I leave out private files', 'demo', k => 3);
