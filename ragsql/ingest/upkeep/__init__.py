"""Work on what is stored already: the worker, reindexing and reembedding."""
