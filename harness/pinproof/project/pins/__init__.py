"""Pins as people keep them: requirements files, the locks of their tools, and pasted lists."""
