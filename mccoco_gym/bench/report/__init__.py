"""Statistics, tables and figures of stored results."""
