-- functions: 9898bb68764c774c

-- Only functions change: a sort by key looks past the documents that are counted, and a query
-- leaves out the rows that one table repeats from another.
drop function if exists ragsql._listing_test, ragsql._each_among, ragsql._document_near;
