"""How rows are stored: delimited text, JSON Lines, Parquet. Nothing here knows their meaning."""
