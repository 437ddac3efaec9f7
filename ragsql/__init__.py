"""Search and chat over your own documents, living in PostgreSQL."""
