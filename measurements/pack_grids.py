"""Packs the results of the scripts in grids/ into reports/baseline/grids.json, for `doctor`.

It adds what each pinned release requires, since a pin file or a pasted list does not say.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from pinproof.engine.session import open_session
from pinproof.install.record import PackageSpec
from pinproof.model import results, sightings
from pinproof.model.results import Result
from pinproof.model.settings import Settings
from pinproof.plan import project
from pinproof.search.pipeline import Pipeline

PACKED = project.built_in().reports / "baseline/grids.json"


def requirements_of(cells: Sequence[Result]) -> sightings.Requires:
    releases = {(cell.python, name, version) for cell in cells if cell.checks for name, version in cell.pins.items()}
    varied = {name for _, name, _ in releases}
    found = {}
    with open_session(Settings()) as session:
        pipeline, index = Pipeline(session), session.index.settings.default.address
        for python, name, version in sorted(releases):
            declared = pipeline.requires(PackageSpec(name, version, pipeline.python(python), index))
            if bounds := {other: wanted for other, wanted in declared.items() if wanted and other in varied}:
                found[f"{name}=={version}"] = bounds
    return found


def main(folders: Sequence[str]) -> None:
    runs = [results.load(Path(folder)) for folder in folders]
    if not all(map(results.is_conclusive, runs)):
        sys.exit("The run is partial or has an `error`, so it was not packed. Run it again.")
    cells = [cell for run in runs for cell in run.results]
    PACKED.write_bytes(sightings.pack(cells, (), requirements_of(cells), max(run.created for run in runs)))


if __name__ == "__main__":
    main(sys.argv[1:])
