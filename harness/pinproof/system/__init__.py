"""The world outside pinproof: processes, uv, the package index, interpreters and the cache folder."""
