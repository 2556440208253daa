"""The lower bounds that a project declares, the releases that each admits, and the requirement with another bound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from packaging.specifiers import Specifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinproof.base.dependencies import Dependency, FromIndex, from_index, from_paths
from pinproof.base.errors import InputError
from pinproof.base.origin import Origin, OriginKind
from pinproof.lock.inputs import LockInputs
from pinproof.plan.cells import Cell
from pinproof.project.for_tests import DEVELOPMENT_NAMES, TEST_NAMES
from pinproof.search.releases import releases
from pinproof.system.index import Index
from pinproof.system.index_pages import Release
from pinproof.system.machine import Interpreter
from pinproof.wheels.wheel_cache import stated

_LOWER_BOUNDS = (">=", ">", "~=", "==")
_FOR_DEVELOPERS = {*TEST_NAMES, *DEVELOPMENT_NAMES}


@dataclass(frozen=True)
class Statements:
    """What one target's project asks of the index in order to run, as opposed to in order to be tested."""

    own: Sequence[FromIndex]
    # What its siblings in a workspace, and packages from URLs, ask for. It only limits the releases to try.
    of_siblings: Sequence[FromIndex]
    # Its requirements with a floor that a marker, or an extra that was not asked for, leaves out.
    inactive: Sequence[FromIndex]


def statements_of(cell: Cell, needs: LockInputs) -> Statements:
    markers, local = needs.python.markers, {package.name for package in needs.local}
    listed = [each for each in from_index(cell.request.requirements) if each not in cell.request.needs.for_tests]
    own = [each for each in listed if each.applies(markers)]
    inactive = [each for each in listed if each not in own]
    of_siblings: list[FromIndex] = []
    siblings = {
        e.name for e in from_paths(cell.request.requirements) if e.inferred and e.path != cell.target.project.root
    }
    for package in needs.local:
        is_sibling = bool(package.url) or package.name in siblings
        installed = {"", *(canonicalize_name(extra.strip()) for extra in package.extras.strip("[]").split(","))}
        for _, wanted, has_url in stated(package.requires):
            extras = {e for e in {*installed, *package.provided_extras} if wanted.applies({**markers, "extra": e})}
            if has_url or (extras and extras <= _FOR_DEVELOPERS):
                continue
            if extras & installed - _FOR_DEVELOPERS:
                (of_siblings if is_sibling else own).append(replace(wanted, origin=Origin(package.name)))
            elif not is_sibling:
                inactive.append(wanted)
    elsewhere = {*local, *cell.request.needs.elsewhere}
    return Statements(
        [each for each in own if each.name not in elsewhere],
        of_siblings,
        [each for each in inactive if each.name not in elsewhere and floor_of(each)],
    )


def as_published(cell: Cell, needs: LockInputs) -> Cell:
    """Where the project's wheel states its dependencies, users get those, and never its requirements.txt.

    The packages of that file are still installed for the tests, but its versions are no floors and hold nothing.
    """
    own, wheels = statements_of(cell, needs).own, {package.name for package in needs.local}
    is_built = any(each.path == cell.target.project.root for each in from_paths(cell.request.requirements))
    if not (is_built and any(each.origin.place in wheels for each in own)):
        return cell
    freed: dict[Dependency, Dependency] = {
        e: replace(e, specifier="") for e in own if e.origin.kind is OriginKind.PROJECT_LIST
    }
    requirements = tuple(freed.get(each, each) for each in cell.request.requirements)
    for_tests = cell.request.needs.for_tests.union(freed.values())
    return cell.asking(requirements=requirements, needs=replace(cell.request.needs, for_tests=for_tests))


def floor_of(wanted: FromIndex) -> Version | None:
    bounds = (each for each in SpecifierSet(wanted.specifier) if each.operator in _LOWER_BOUNDS)
    return max((Version(each.version.removesuffix(".*")) for each in bounds), default=None)


def spelled(wanted: FromIndex) -> str:
    """A requirement with its lower bound first, as people write it."""
    clauses = sorted(SpecifierSet(wanted.specifier), key=lambda each: ("><=~!".index(each.operator[0]), each.version))
    return str(replace(wanted, specifier=",".join(map(str, clauses))))


def with_floor(wanted: FromIndex, version: str) -> FromIndex:
    """The requirement with another lower bound. Its upper bound, exclusions, extras and marker stay."""

    def kept(clause: Specifier) -> Iterator[str]:
        if clause.operator == "~=":
            series = Version(clause.version).release[:-1]
            yield "<" + ".".join(map(str, (*series[:-1], series[-1] + 1)))
        elif clause.operator not in (">=", ">"):
            yield str(clause)

    clauses = (text for clause in SpecifierSet(wanted.specifier) for text in kept(clause))
    return replace(wanted, specifier=",".join([f">={version}", *clauses]))


@dataclass(frozen=True)
class Floor:
    """A dependency with a lower bound. Where the project states several, the highest is the one that can be tried."""

    package: str
    declared: Version
    # The releases to try, lowest first, with the time at which each came out.
    line: dict[str, datetime | None]
    # Why the line begins above the floor, if an installer would not begin there either.
    remark: str = ""
    # Why the line begins above releases that an installer might take, on another Python or without the workspace.
    untried: str = ""


def floor_for(
    index: Index, name: str, statements: Sequence[Statements], cell: Cell, pythons: Sequence[Interpreter]
) -> Floor | None:
    """None if the project gives the package no lower bound."""
    own = [each for part in statements for each in part.own if each.name == name]
    if (declared := max(filter(None, map(floor_of, own)), default=None)) is None:
        return None
    where = own[0].origin.place or cell.target.manifest.source
    index = index.within(cell.request.sources)
    known = index.named_releases(name, where)
    listed = releases(index, name, as_of=cell.request.as_of, also=["prerelease", "yanked", "labelled"])
    is_exact = any(each.exact for each in own)  # An installer takes a yanked release only for `==`.
    # The labelled builds of a release, such as `+cpu`, count as one.
    offered = {
        Version(release.version).public: release
        for release in known
        if release.version in listed and (release.yanked is None or is_exact)
    }
    matcher = SpecifierSet(",".join(each.specifier for each in own))
    if not (admitted := list(matcher.filter(offered, index.admits_prereleases or None))):
        raise InputError(f"{where}: no release of {name} can be installed for {matcher}. {index.overview(name)}")
    line, untried = admitted, ""
    for sibling in (each for part in statements for each in part.of_siblings if each.name == name):
        line = list(SpecifierSet(sibling.specifier).filter(line, prereleases=True)) or line
        if line[0] != admitted[0] and not untried:
            untried = f"{sibling.origin.place} requires {spelled(sibling)}"
    for python in pythons:
        lowest, line = line[0], [each for each in line if _is_made_for(offered[each], python)] or line
        if line[0] != lowest:
            untried = f"{name} {lowest} has no wheel for Python {python.version}"
    remark = _why_not_the_floor(index.release(name, str(declared)), declared, matcher, admitted[0])
    return Floor(name, declared, {version: offered[version].uploaded for version in line}, remark, untried)


def _is_made_for(release: Release, python: Interpreter) -> bool:
    """A release that was compiled here for other Pythons only would take minutes to build, and most often fail."""
    file, platforms = release.file_for(python.tags), {tag.platform for tag in python.tags} - {"any"}
    is_compiled = any(tag.platform in platforms for each in release.files for tag in each.tags)
    return file is not None and bool(file.tags or not is_compiled)


def _why_not_the_floor(release: Release | None, declared: Version, matcher: SpecifierSet, lowest: str) -> str:
    if Version(lowest) == declared or not matcher.contains(declared, prereleases=True):
        return ""
    if release and release.yanked is not None:
        return f"{release.version} was yanked ({release.yanked or 'no reason given'})"
    return f"there is no release {declared}"
