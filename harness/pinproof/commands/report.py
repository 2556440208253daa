"""`pinproof report` merges stored results, and writes their reports."""

import argparse
from pathlib import Path

from msgspec.structs import replace

from pinproof.base.errors import Exit, InputError
from pinproof.base.terminal import say
from pinproof.commands import options
from pinproof.judge.merge import merge
from pinproof.judge.regressions import compare
from pinproof.model import results
from pinproof.model.report_folder import RUN_REPORTS, ReportFolder
from pinproof.model.results import Result, Run
from pinproof.report.summary import count
from pinproof.report.terminal import show
from pinproof.report.write import write_reports

# Maps `id(result)` to the folder to copy its log from. Two documents may hold equal results with different logs.
_Homes = dict[int, Path]


def main(arguments: argparse.Namespace) -> Exit:
    sources = [(results.load(Path(text)), _document(text).parent) for text in arguments.results]
    baseline = None if arguments.against is None else results.load(Path(arguments.against))
    out = options.out_folder(arguments, RUN_REPORTS)
    if baseline and _document(arguments.against) == (out.path / "results.json").resolve():
        raise InputError(
            f"The reports would overwrite {arguments.against}, which --against names. Name another folder with --out."
        )
    merged = merge([run for run, _ in sources])
    homes = {id(result): home for source, home in sources for result in source.results}
    code = publish(merged.run, baseline, out, _exit_code(merged.run, baseline), arguments.json, homes)
    if merged.missing:
        say(f"pinproof: no shard of the same plan holds {count(len(merged.missing), 'planned cell')}:")
        for cell in merged.missing:
            say(f"missing {cell}")
    return code


def publish(run: Run, baseline: Run | None, out: ReportFolder, code: Exit, as_json: bool, homes: _Homes) -> Exit:
    """Write the reports and print the run. Return `code`, unless it says success and the reports were not written."""
    folder: Path | None = out.path
    try:
        if homes:
            run = replace(run, results=[replace(r, log=_copy_log(r, homes[id(r)], out)) for r in run.results])
        write_reports(run, out, baseline)
    except OSError as error:
        say(f"pinproof: the reports could not be written to {out.path}: {error.strerror}.")
        folder, code = None, code or Exit.COULD_NOT_TELL
    if as_json:
        options.print_json(run)
    else:
        show(run, folder, baseline)
    return code


def _exit_code(run: Run, baseline: Run | None) -> Exit:
    if baseline is None:
        return results.exit_code(run)
    if any(change.is_regression for change in compare(baseline, run)):
        return Exit.FINDING
    return Exit.OK if results.is_conclusive(run) else Exit.COULD_NOT_TELL


def _document(text: str) -> Path:
    path = Path(text)
    return (path / "results.json" if path.is_dir() else path).resolve()


def _copy_log(result: Result, home: Path, out: ReportFolder) -> str | None:
    """Copy a log only from the document's own logs folder, since the document may name any path."""
    if not result.log or "\0" in result.log:
        return None
    log = (home / result.log).resolve()
    if not log.is_relative_to(home / "logs") or not log.is_file():
        return None
    name = log.relative_to(home).as_posix()
    return name if log == (out.path / name).resolve() else out.add(name, log.read_bytes())
