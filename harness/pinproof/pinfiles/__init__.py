"""Pins as people keep them: requirements and constraints files, uv.lock, poetry.lock and pylock.toml."""
