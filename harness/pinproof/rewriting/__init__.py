"""Changes the pins in a user's files for `bump`: in place, or through the tool that made the file."""
