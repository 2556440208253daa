"""The search behind `pinproof bisect`."""
