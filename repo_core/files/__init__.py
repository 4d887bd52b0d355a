"""Files on disk: atomic writes, downloads, the cache, and limits on what is read."""
