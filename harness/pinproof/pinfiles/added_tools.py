"""The test tools at the end of a lock that pinproof wrote. They are not the user's pins."""

import re

from pinproof.lock import lockfile

# What each tool brings with it. A package that is missing here is read as a pin, which does no harm.
_BROUGHT_BY = {
    "pytest": {"pytest", "exceptiongroup", "iniconfig", "packaging", "pluggy", "pygments"},
    "hypothesis": {"hypothesis", "sortedcontainers"},
    "exceptiongroup": {"tomli", "typing-extensions"},
}
_SECTION = re.compile(rf"(?m)^{re.escape(lockfile.TEST_TOOLS_HEADING)}[^\r\n]*(?:(?:\r\n|\r|\n)[^\r\n]+)*")
_PIN = re.compile(r"(?<=[\r\n])([\w.-]+)==[^\r\n]*")


def without_test_tools(text: str) -> str:
    """Blank out the tools, and keep the place of every other character."""
    return _SECTION.sub(lambda section: _without_tools(section[0]), text)


def _without_tools(section: str) -> str:
    """pinproof writes the tools in order, once for each marker. Any other line was added by hand, and is kept."""
    tools = {name for pin in _PIN.finditer(section) for name in _BROUGHT_BY.get(pin[1], ())}
    previous = ""

    def blanked(pin: re.Match[str]) -> str:
        nonlocal previous
        if pin[1] not in tools or pin[1] < previous or (pin[1] == previous and ";" not in pin[0]):
            return pin[0]
        previous = pin[1]
        return " " * len(pin[0])

    return _PIN.sub(blanked, section)
