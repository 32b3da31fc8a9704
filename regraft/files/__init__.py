"""Files in memory and on disk: trees, atomic writes, the cache, spreadsheets."""
