"""Environment markers in users' files."""

from collections.abc import Mapping, Set

from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName, default_environment

from pinproof.base.errors import InputError


def for_python(version: str | None = None) -> dict[str, str]:
    """This machine's markers, with another Python's version if one is given. Starts no interpreter."""
    here = {key: str(value) for key, value in default_environment().items()}
    if version in (None, here["python_version"]):
        return here
    latest = f"{version}.99"  # Assume the newest patch release, since markers usually exclude the early ones.
    return here | {"python_version": str(version), "python_full_version": latest, "implementation_version": latest}


def holds(marker: Marker | str | None, markers: Mapping[str, str | Set[str]], where: str) -> bool:
    try:
        return not marker or Marker(str(marker)).evaluate(markers)
    except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName, KeyError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{where}: the marker `{marker}` cannot be evaluated ({cause}).") from None
