"""Reads the files of a user's project: its metadata, its tools' settings and its pins. Nothing here writes one."""
