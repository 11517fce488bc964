"""The campaign's whole record, in SQLite or PostgreSQL. Only this package writes SQL."""

from catloop.store.database import Store

__all__ = ["Store"]
