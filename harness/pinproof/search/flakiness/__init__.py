"""How often a search repeats a run, and what the counts prove."""
