"""Puts the simulation's own functions and classes in the place of torch's."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any


def replace(package: str, replacements: dict[str, Any]) -> None:
    """Replace functions in a package and in those of its modules that hold them under the same name."""
    modules = [module for name, module in list(sys.modules.items()) if f"{name}.".startswith(f"{package}.")]
    for name, replacement in replacements.items():
        real = getattr(sys.modules.get(package), name, None)
        for module in modules:
            if real is not None and vars(module).get(name) is real:
                setattr(module, name, replacement)


def always(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


def standing_in_for(real: Any, *others: type) -> Any:
    """Make the metaclass of a subclass that replaces a C type, so that `isinstance` still accepts the original."""
    return type("StandIn", (type(real),), {"__instancecheck__": lambda cls, value: isinstance(value, (real, *others))})
