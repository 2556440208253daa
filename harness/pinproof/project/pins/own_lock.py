"""The marks of a lock that pinproof wrote. The test tools at its end are not the user's pins."""

import re

FIRST_LINE = "# Written by pinproof. To change it, change what it was resolved from."
# Committed locks are split at this line, so its wording cannot change.
TEST_TOOLS_HEADING = "# The overlay: pytest and hypothesis, exempt from the cutoff."
# What each tool brings with it. A package that is missing here is read as a pin, which does no harm.
_BROUGHT_BY = {
    "pytest": {"pytest", "exceptiongroup", "iniconfig", "packaging", "pluggy", "pygments"},
    "hypothesis": {"hypothesis", "sortedcontainers"},
    "exceptiongroup": {"tomli", "typing-extensions"},
}
_SECTION = re.compile(rf"(?m)^{re.escape(TEST_TOOLS_HEADING)}[^\r\n]*(?:(?:\r\n|\r|\n)[^\r\n]+)*")
_PIN = re.compile(r"(?<=[\r\n])([\w.-]+)==[^\r\n]*")


def index_of(line: str) -> str:
    """The address that a line of a lock gives for its package. It is empty for the default index."""
    return found[1] if (found := re.search(r" # from (\S+)\s*\Z", line)) else ""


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
