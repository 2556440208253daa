"""Watches a cell for `pinproof diff`. No run that uses this package gives a verdict or is stored."""
