"""The searches behind bisect, bounds, check and bump. Those that know nothing of cells are pure."""
