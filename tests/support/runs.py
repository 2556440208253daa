"""Made-up results, for the tests and the benchmark of the reports."""

from pinproof.model.results import FAILURES, SCHEMA, Check, Drift, DriftPoint, DriftStep, Issue, Result, Run, worst

ISSUE = Issue(url="https://example.org/issues/1", note="Fixed by the next release.")
HOSTILE = (
    "</script><img src=x onerror=alert(1)><!-- | `` ``` @octocat #12 ]]> [bold]x[/oops] \x1b[31m\x00\x9b\r"
    "::error::boom\n  ::set-output name=a::b\n##[error]old \u202e {{ 7 * 7 }} \\| [a](b) & &amp; \"'"
)


def check(outcome="pass", name="test_a", *, known=False, expected=None, text=None, **fields):
    failed = outcome in FAILURES
    if expected is None:
        expected = known or not (failed or outcome == "error")
    return Check(
        name=name,
        outcome=outcome,
        expected=expected,
        signature=(text or "ValueError: no such key in store.load") if failed else None,
        reason=None if failed or outcome == "pass" else text or f"the reason for {outcome}",
        **{"issue": ISSUE if known else None, **fields},
    )


def cell(pins=None, *checks, target="demo", python="3.11", device="cpu", bare=False, **fields):
    """A result as the engine would sum it up. A `bare` one never got as far as its checks."""
    pins = {"lib": "1.0"} if pins is None else pins
    checks = list(checks or [check()])
    name = _name(pins, python, device)
    if fields.get("writer") is not None:
        writer = _name(fields["writer"], python, device)
        fields |= {"reader_id": f"{target}-{name}", "writer_id": f"{target}-{writer}"}
        name += f"+{writer}"
    outcome = worst(each.outcome for each in checks)
    first = min(checks, key=lambda each: (each.expected, each.outcome != outcome))
    defaults = {
        "id": f"{target}-{name}",
        "packages": {} if outcome == "conflict" else {"base": "1.0", **pins},
        "cached": False,
        "source_kinds": {},
        "reproduce": f"pinproof run {target} --cell {target}-{name}",
    }
    return Result(
        target=target,
        python=python,
        device=device,
        pins=pins,
        outcome=outcome,
        expected=all(each.expected for each in checks),
        signature=first.signature,
        reason=first.reason,
        checks=[] if bare else checks,
        **{**defaults, **fields},
    )


def run(*results, **fields):
    return Run(schema=SCHEMA, results=list(results), **fields)


def drift(kind="drift", expected=True, target="demo", name="loss"):
    values = [0.5, 0.5, 0.75] if kind == "drift" else [0.5, 0.5, 0.5]
    cells = [cell({"lib": f"1.{minor}"}, target=target) for minor in range(3)]
    points = [
        DriftPoint(cell=each.id, pins=each.pins, python=each.python, value=value, group=int(value > 0.5))
        for each, value in zip(cells, values, strict=True)
    ]
    step = DriftStep(before=cells[1].id, after=cells[2].id, changed={"lib": ("1.1", "1.2")}, difference=0.25)
    steps = [step] if kind == "drift" else []
    return Drift(target=target, check="test_a", name=name, kind=kind, expected=expected, points=points, steps=steps)


def crossed(columns, rows, target="demo", lock=0):
    """A full grid of two packages, with a band that works and several ways to fail outside it."""
    results = []
    for x in range(columns):
        for y in range(rows):
            pins = {"engine": "2.7.1", "lib": f"0.{x // 2}.{x % 2}", "store": f"0.{y}.0"}
            lag = y / rows - x / columns
            if lag < -0.6:
                second = check("conflict", text=f"lib {pins['lib']} needs a newer store")
            elif lag < -0.25:
                second = check("fail", known=True, detail=_traceback(x), text="ImportError: no name 'Stack'")
            elif lag > 0.3:
                second = check("fail", detail=_traceback(x), text=f"AttributeError: no 'field_{y // 4}'")
            else:
                second = check("wrong" if x == y == 5 else "pass")
            bare = second.outcome == "conflict"
            checks = [second] if bare else [check(name="test_import"), second]
            packages = {f"dependency-{n}": f"1.{(n * x) % 7}" for n in range(lock)} | pins
            results.append(cell(pins, *checks, target=target, bare=bare, packages=packages))
    return results


def varied():
    """A ragged run with every kind of cell."""
    old = {"engine": "2.1.0"}
    return run(
        cell({**old, "lib": "0.2.0", "store": "0.2.0"}, title="Stores and recalls steps"),
        cell({**old, "lib": "0.2.0", "store": "0.2.1"}, check("fail", known=True, detail=_traceback(1))),
        cell({**old, "lib": "0.2.1", "store": "0.2.0"}, cached=True),
        cell({**old, "lib": "0.2.1", "store": "0.2.1"}, check("wrong", text="Mismatch: reward")),
        cell({"engine": "2.7.1", "lib": "0.9.2"}, check("fail", text="KeyError: 'next'"), log="logs/a.log"),
        cell({"engine": "2.7.1", "lib": "0.10.0"}),
        cell({"engine": "2.16.0", "lib": "0.15.0"}, check("error", text="The disk is full."), bare=True),
        cell({"lib": "1.0"}, target="train"),
        cell({"lib": "1.0"}, check("crash", text="SIGSEGV"), target="train", device="simulated"),
        cell({"lib": "1.1"}, target="train", device="simulated"),
        cell({"lib": "1.2"}, check("unsupported"), target="train"),
        cell({"lib": "1.3"}, check("conflict"), target="train", bare=True),
        cell({"lib": "1.0"}, target="train", writer={"lib": "1.0"}),
        cell({"lib": "1.0"}, check("fail", known=True), target="train", writer={"lib": "1.1"}),
        cell({"lib": "1.1"}, target="train", writer={"lib": "1.0"}),
        cell({"lib": "1.1"}, target="train", writer={"lib": "1.1"}),
        drift=[drift(target="train")],
        created="2026-01-02T03:04:05Z",
    )


def hostile():
    """HOSTILE in every field that holds free text."""
    issue = Issue(url="javascript:alert(1)", note=HOSTILE)
    bad = check("fail", HOSTILE, text=HOSTILE, detail=HOSTILE, issue=issue)
    fields = {"target": HOSTILE, "title": HOSTILE, "log": "javascript:alert(1)"}
    return run(
        cell({HOSTILE: HOSTILE}, bad, **fields),
        cell({HOSTILE: "2"}, check("unsupported", text=HOSTILE), **fields),
        cell({HOSTILE: HOSTILE + "3"}, **fields),
        drift=[drift(target=HOSTILE, name=HOSTILE)],
        created=HOSTILE,
    )


def _name(pins, python, device):
    parts = [f"py{python}", *(f"{name}_{version}" for name, version in sorted(pins.items()))]
    return "-".join(parts) + ("" if device == "cpu" else "-cuda")


def _traceback(line):
    frames = "".join(f'  File "lib/part_{n}.py", line {line + n}, in step\n    step()\n' for n in range(20))
    return f"Traceback (most recent call last):\n{frames}ValueError: no such key"
