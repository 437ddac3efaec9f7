select rank, round(score::numeric, 2) as score, split_part(uri, '/', -1) as file, heading
from ragsql.search('does it read scanned PDFs', 'demo', k => 3);
