"""report.html: one page that needs no other file and no network."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import quote

from pinproof.report import axes, changes, escape, page_data, plot, summary
from pinproof.report.causes import causes
from pinproof.report.grid import has_unpinned
from pinproof.report.marks import cell_mark, tally
from pinproof.report.merge import absent
from pinproof.results import Run, exit_code


def render(run: Run, baseline: Run | None, template: str = "base.html", **extra: object) -> str:
    """Another command's page is a template in page/ that extends base.html; `extra` is what it reads."""
    # Imported here so that commands that write no page do not wait for it.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: escape.printable(value) if type(value) is str else value,
    )
    environment.globals.update(
        axes=axes,
        summary=summary,
        plot=plot,
        escape=escape,
        cell_mark=cell_mark,
        cell_link=lambda cell_id: f"#cell={quote(cell_id, safe='')}",
    )
    targets = summary.targets(run)
    changed = changes.compare(baseline, run) if baseline else []
    return environment.get_template(template).render(
        run=run,
        exit_code=exit_code(run),
        tally=tally(run.results),
        absent=absent(run),
        present={result.id for result in run.results},
        targets=targets,
        causes=causes(run.results),
        changes=changes.by_kind(changed) if baseline else None,
        unpinned=has_unpinned(grid for target in targets for grid in target.grids),
        simulated=any(result.device == "simulated" for result in run.results),
        data=page_data.encode(run.results, changed),
        **extra,
    )
