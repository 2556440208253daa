"""How a requirement came to be asked for."""

from dataclasses import dataclass
from enum import Enum, auto


class OriginKind(Enum):
    # A manifest, --with or a search names it directly.
    NAMED = auto()
    # A file, a group or another package states it.
    STATED = auto()
    # It is in a requirements file of the project's, which was taken without being asked for.
    PROJECT_LIST = auto()


@dataclass(frozen=True)
class Origin:
    # The file, the group or the package, as messages name it.
    place: str
    kind: OriginKind = OriginKind.STATED

    @property
    def is_named(self) -> bool:
        return self.kind is OriginKind.NAMED


NAMED = Origin("", OriginKind.NAMED)
