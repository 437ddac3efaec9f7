select rank, round(score::numeric, 2) as score, split_part(uri, '/', -1) as file, heading
from ragsql.search('how do I keep one app from reading what belongs to another', 'demo', k => 3);
