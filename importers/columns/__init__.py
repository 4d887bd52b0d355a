"""From a table's rows of text to checked records."""
