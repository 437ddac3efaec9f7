"""Finding the files that a folder or a web address holds."""
