"""Reading Airflow Connections. Every extra of one is honoured, or refused by name: none is dropped."""

from veilpress.connections.extras import mask
from veilpress.connections.lookup import read_parts, source_place

__all__ = ["mask", "read_parts", "source_place"]
