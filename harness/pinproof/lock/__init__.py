"""From a cell to the exact version of each of its packages."""
