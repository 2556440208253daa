"""The searches behind `check` and `bump`, which judge an update by its failures and by its behaviour."""
