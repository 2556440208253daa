"""Acts on a module once the target has imported it, so that a cell never imports more than a plain run would.

Every process of a cell loads this as it starts, so it imports only what Python has built in.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


def when_imported(name: str, act: "Callable[[Any], None]") -> None:
    if name in sys.modules:
        act(sys.modules[name])
    else:
        sys.meta_path.insert(0, _ImportHook(name, act))


class _ImportHook:
    """Stands in for the module's real loader just long enough to learn that the module has run."""

    def __init__(self, name: str, act: "Callable[[Any], None]") -> None:
        self._name, self._act = name, act

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != self._name or self not in sys.meta_path:
            return None
        # The finders before this one have been asked, and may be the ones that are asking.
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        # The finders of an old six or pytest have only the method that came before `find_spec`.
        found = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, found), None)
        if spec and spec.loader:
            self._loader, spec.loader = spec.loader, self  # type: ignore[assignment]
        return spec

    def __getattr__(self, name: str) -> "Any":
        """In all else it is the real loader, from which `python -m` takes the code directly."""
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]
        self._act(module)
