"""`pinproof diff`: what behaves differently under two sets of pins, and which pin is the cause."""
