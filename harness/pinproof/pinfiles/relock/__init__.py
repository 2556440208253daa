"""Updates a lock, or a file with hashes, through the tool that made it."""
