"""From a locked cell to the raw outcome of each check, and the cache of those outcomes."""
