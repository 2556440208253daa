"""What raw outcomes mean: known issues, drift and regressions. Nothing here runs anything."""
