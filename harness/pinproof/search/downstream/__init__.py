"""`pinproof downstream`: whom the next release of a library would break."""
