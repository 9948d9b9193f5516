"""The steps of ``read_table``: from a file to a grid of cells, from the grid to columns, and their values."""
