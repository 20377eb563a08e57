"""The Parquet store: written incrementally, on one machine or a cluster, and scanned lazily."""

from evaldf.readers.store import scan
from evaldf.store.update import StoreUpdate, write_store

__all__ = ["StoreUpdate", "scan", "write_store"]
