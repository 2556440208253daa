"""What uv's output means. No other module depends on uv's wording, so a new uv is checked here alone."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from pinproof.base.errors import CouldNotTell


@dataclass(frozen=True)
class Resolution:
    # The solution, as the lines of a lock. None if uv says that there is no solution.
    lines: list[str] | None
    # Packages of which uv found no release. It also says that after a 403, so the caller must check the index.
    unseen: frozenset[str]
    # Why there is no solution, in uv's words, and whether the cause is a missing wheel for this platform.
    explanation: str = ""
    lacks_wheel: bool = False


class UvFailed(CouldNotTell):
    def __init__(self, doing: str, output: str) -> None:
        self.output = output
        super().__init__(f"uv could not {doing}: {_summary(output)}")


class NoUploadTimes(CouldNotTell):
    """A date cannot be applied, because an index does not say when its releases came out."""

    def __init__(self, message: str, files: Collection[str] = ()) -> None:
        super().__init__(message)
        self.files = files


def read_resolution(output: str, lines: list[str] | None) -> Resolution:
    """Interpret `uv pip compile --verbose`. `lines` is the file that it wrote, or None if it failed."""
    if lines is None and not re.search(r"(?m)^\W*(error: )?No solution found when resolving dependencies", output):
        raise UvFailed("resolve", output)
    if lines and "Searching for a compatible version" not in output:
        raise CouldNotTell("this uv's log does not say what it looked for, so its answer cannot be checked")
    if skipped := re.search(
        r"(?m)^(?:warning:|WARN) (.*(?:missing an upload date|has (?:an )?in(?:valid|consistent)).*)", output
    ):
        if "upload date" in skipped[1]:
            files = re.findall(r"([^\s`]+)`? is missing an upload date", output)
            raise NoUploadTimes(f"{skipped[1].partition(', but')[0]} on its index", files)
        raise CouldNotTell(f"the index sent something that uv passed over: {skipped[1]}.")
    missed = set(re.findall(r"No compatible version found for: ([\w.-]+)", output)) - {"Python"}
    unseen = frozenset(missed - set(re.findall(r"Selecting: ([\w.-]+)==", output)))
    if lines is not None:
        return Resolution(lines, unseen)
    reason = re.sub(r"^.*?No solution found when resolving dependencies\W*(cause: )?", "", _summary(output))
    return Resolution(None, unseen, reason, lacks_wheel=bool(re.search(r"(has|have) no (usable )?wheels", reason)))


def with_indexes(text: str) -> list[tuple[str, str]]:
    """Each line of a solution, with the URL that `--emit-index-annotation` wrote below it, if any."""
    return re.findall(r"(?m)^([^\s#].*)(?:\n +# from (\S+))?", text)


def missing_compiler(output: str) -> str | None:
    """The name of the compiler that a failed build from source could not find, if that was the cause."""
    pattern = r"command '([^']+)' failed: No such file|No such file or directory: '([^']*(?:cc|\+\+|clang))'"
    return (tool[1] or tool[2]) if (tool := re.search(pattern, output)) else None


def unresolved_build_tools(output: str) -> set[str]:
    """The requirements of a source distribution's build, if a resolution failed because uv could not resolve those."""
    asked = re.search(r"Failed to resolve requirements from .*?when resolving: ((?:`[^`]+`(?:, )?)+)", _summary(output))
    return set(re.findall(r"(?:^|, )`([\w.-]+)", asked[1])) if asked else set()


def is_failed_build(output: str) -> bool:
    """Whether a resolution failed because a source distribution could not be built."""
    return bool(re.search(r"Failed to (download and )?build", output)) and project_fault(output) is not None


def unbuilt_package(output: str) -> str | None:
    """The package whose source distribution could not be built, if that is why a resolution failed."""
    found = re.search(r"Failed to (?:download and )?build `([\w.-]+)==", output)
    return found[1] if found and is_failed_build(output) else None


def project_fault(output: str) -> str | None:
    """Why `uv build` failed, if the project is to blame. None if the disk or the index may be."""
    own = re.search(
        r"(?i)build backend returned an error|Call to `.*` failed|Failed to parse|Invalid `pyproject", output
    )
    if not own or re.search(r"No space left|Disk quota exceeded|Failed to (resolve|install) requirements", output):
        return None
    # The backend prints the real cause before uv's message, which only says that the backend failed.
    cause = " ".join(output.rpartition("\nerror: ")[0].strip().splitlines()[-2:])[-600:]
    return f"{_summary(output)}\n{cause}".strip()


def _summary(output: str) -> str:
    """uv's error message on one line, without its debug log."""
    lines = [line for line in output.splitlines() if not line.startswith(("DEBUG", "WARN", "TRACE"))]
    first = next((n for n, line in enumerate(lines) if line.lstrip().startswith(("error:", "\u00d7"))), 0)
    text = " ".join(" ".join(lines[first:]).split()).removeprefix("error: ")
    return text if len(text) <= 1500 else f"{text[:600]} [...] {text[-900:]}"
