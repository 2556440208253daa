"""What a project says that it needs, for targets that declare nothing themselves."""
