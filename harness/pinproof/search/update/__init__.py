"""What `check` and `bump` share: running targets under a file's pins, and comparing them with the old pins."""
