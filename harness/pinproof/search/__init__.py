"""The searches behind bisect, bounds, diff, check, bump and downstream."""
