"""Read a user's file into a table: from the file to a grid of cells, then to columns, then to values."""

from hgr_cli._reader._table import read_table
