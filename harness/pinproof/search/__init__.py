"""The searches behind bisect, bounds, check and bump."""
