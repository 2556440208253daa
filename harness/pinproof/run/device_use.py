"""Says how far a cell used its simulated GPU, from the marks that `pinproof_cell/_simulated_cuda/_usage.py` leaves."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pinproof.model.results import DEVICE_UNUSED, Check


def remarks(notes: Path, checks: Sequence[Check]) -> Iterator[str]:
    # Only a pass can be mistaken for proof that the code works on a GPU.
    if any(check.outcome == "pass" for check in checks) and not (notes / "device-computed").exists():
        yield DEVICE_UNUSED
    if subjects := sorted(mark.name.removeprefix("placeholder-") for mark in notes.glob("placeholder-*")):
        yield f"Simulated CUDA gave placeholders for {', '.join(subjects)}. A real GPU would give other answers."
