-- Write, search and delete with nothing but psql:
--   ragsql collections create shop
--   ragsql db shell --file examples/tour.sql
\set ON_ERROR_STOP on

begin;
select ragsql.put_document('refunds', 'Refunds take 30 days.', 'shop', metadata => '{"year": 2025}');
select ragsql.put_document('old', 'Refunds took 60 days.', 'shop', metadata => '{"year": 2019}');
commit;

select rank, uri, snippet
from ragsql.search('how long do refunds take', 'shop', filter => '$.year >= 2024');

select ragsql.delete_document('old', 'shop');
select ragsql.context('refunds', 'shop', max_characters => 500);
