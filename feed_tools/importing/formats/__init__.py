"""The formats of import files. Each gives a table: a header, and rows that know their line."""
