"""These tests hold pinproof to what commit e23ed2c documented and wrote. They import nothing from `pinproof`."""

collect_ignore = ["stored"]
