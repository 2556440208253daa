"""The results that a run leaves behind, and what can be asked of one."""
