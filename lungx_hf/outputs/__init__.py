"""Results as rows, tables and files."""
