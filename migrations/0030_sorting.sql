-- functions: f1b7bcb0eb337da7

-- Only functions change: a sort by key looks past the documents that are counted.
drop function if exists ragsql._listing_test, ragsql._each_among, ragsql._document_near;
