"""Pins as people keep them: requirements and constraints files, uv.lock, poetry.lock and pylock.toml."""

from pinproof.pinfiles.model import Entry, PinFile
from pinproof.pinfiles.reader import read_pins

__all__ = ["Entry", "PinFile", "read_pins"]
