"""The reports of the commands that search: bisect, bounds, check and bump."""
