"""Private views of a project: a process finds every file there, and what it writes reaches nobody else."""
