"""Read a user's file into a table: from the file to a grid of cells, then to columns, then to values."""
