"""Asks tox and Hatch how a project is tested."""
