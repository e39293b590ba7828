"""Tables from a page's geometry: its words, rulings and fills."""

from engines.tables.finder import Table, find_tables, table_of

__all__ = ["Table", "find_tables", "table_of"]
