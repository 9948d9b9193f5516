"""Read the audited table: the roles of its columns, its decisions and its groups."""
