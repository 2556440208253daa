"""The grid behind `pinproof bounds`."""
