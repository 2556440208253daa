"""`pinproof report` merges stored results, and writes their reports."""

import argparse
import dataclasses
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from pinproof.base.errors import Exit, InputError
from pinproof.base.phrases import count
from pinproof.base.terminal import say, terminal_line
from pinproof.commands import options
from pinproof.judge.merge import merge
from pinproof.model import results
from pinproof.model.report_folder import RUN_REPORTS, ReportFolder
from pinproof.report.overview import Overview
from pinproof.report.terminal import report_line, show
from pinproof.report.write import write_reports

# Maps `id(result)` to the folder to copy its log from. Two documents may hold equal results with different logs.
_Homes = dict[int, Path]


def main(arguments: argparse.Namespace) -> Exit:
    only = Path(arguments.results[0])
    is_alone = len(arguments.results) == 1 and arguments.against is None and only.is_dir()
    # A search's page says more than its results do, and so cannot be made from them.
    kept = ReportFolder(only).of_search() if is_alone else {}
    if kept and "results.json" not in kept:
        return _show_again(kept, arguments)
    return _merge(arguments, kept)


def _show_again(files: Mapping[str, bytes], arguments: argparse.Namespace) -> Exit:
    out = options.out_folder(arguments, filter(_is_report, files))
    out.begin()
    _copy(files, out)
    if arguments.json:
        sys.stdout.buffer.write(next((files[name] for name in files if name.endswith(".json")), b'{"schema": 1}\n'))
    else:
        print(terminal_line(report_line(out.path)))
    return Exit.OK


def _copy(files: Mapping[str, bytes], out: ReportFolder) -> None:
    for name, content in files.items():
        (out.write if _is_report(name) else out.add)(name, content)


def _is_report(name: str) -> bool:
    return not name.endswith((".log", ".txt"))


def _merge(arguments: argparse.Namespace, kept: Mapping[str, bytes]) -> Exit:
    sources = [(results.load(Path(text)), _document(text).parent) for text in arguments.results]
    baseline = None if arguments.against is None else results.load(Path(arguments.against))
    out = options.out_folder(arguments, {*RUN_REPORTS, *filter(_is_report, kept)})
    if baseline and _document(arguments.against) == (out.path / "results.json").resolve():
        raise InputError(
            f"The reports would overwrite {arguments.against}, which --against names. Name another folder with --out."
        )
    merged = merge([run for run, _ in sources])
    homes = {id(result): home for source, home in sources for result in source.results}
    view = Overview(merged.run, baseline, arguments.against or "")
    if kept:
        out.begin()
    code = publish(
        view, out, view.exit_code_against_baseline if baseline else results.exit_code(view.run), arguments, homes
    )
    _copy({name: content for name, content in kept.items() if name != "results.json"}, out)
    if merged.missing:
        say(f"pinproof: no shard of the same plan holds {count(len(merged.missing), 'planned cell')}:")
        for cell in merged.missing:
            say(f"missing {cell}")
    return code


def publish(view: Overview, out: ReportFolder, code: Exit, arguments: argparse.Namespace, homes: _Homes) -> Exit:
    """Write the reports and print the run. Return `code`, unless it says success and the reports were not written."""
    folder: Path | None = out.path
    try:
        if homes:
            copied = [replace(r, log=out.copy_log(r.log, homes[id(r)])) for r in view.run.results]
            view = dataclasses.replace(view, run=replace(view.run, results=copied))
        write_reports(view, out)
    except OSError as error:
        say(f"pinproof: the reports could not be written to {out.path}: {error.strerror}.")
        folder, code = None, code or Exit.COULD_NOT_TELL
    if arguments.json:
        options.print_json(view.run)
    else:
        show(view, folder, arguments.verbose)
    return code


def _document(text: str) -> Path:
    path = Path(text)
    return (path / "results.json" if path.is_dir() else path).resolve()
