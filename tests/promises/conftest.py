"""These tests hold pinproof to what e23ed2c and db4ff85 documented and wrote. They import nothing from `pinproof`."""

collect_ignore = ["stored"]
