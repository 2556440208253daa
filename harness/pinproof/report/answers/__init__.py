"""The reports of the commands that search, and of `doctor`."""
