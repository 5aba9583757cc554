"""The schema, its checks and the storage behind warehouse.duckdb."""
