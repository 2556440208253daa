"""Turns results into reports. It reads results and nothing else."""
