"""A checked table: its schema, the roles of its columns, and ways to split its rows."""
