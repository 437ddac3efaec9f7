"""Getting documents into a collection, and keeping them in step with their files and tables."""
