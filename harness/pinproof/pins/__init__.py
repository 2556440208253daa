"""Pins as people keep them: requirements and constraints files, uv.lock, poetry.lock and pylock.toml."""

from pinproof.pins.model import Entry, PinFile
from pinproof.pins.reader import read_pins

__all__ = ["Entry", "PinFile", "read_pins"]
