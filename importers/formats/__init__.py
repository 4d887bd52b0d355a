"""From a file's bytes to rows of text, with a module for each table format."""
