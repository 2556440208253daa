"""Keeps text from a failure as text, wherever it is shown."""

from __future__ import annotations

import html
import re
from urllib.parse import quote

# Controls other than tab and line feed, line separators, marks that reorder text, and what XML forbids.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# GitHub obeys `::name` at the start of a line and `##[name]` anywhere in it; Azure obeys `##vso[name]`.
_CI_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|##(?=(?:vso)?\[)", re.MULTILINE)
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= |$)")
# GitHub finds mentions, issue numbers, emoji and addresses after it has undone backslash escapes.
_GITHUB_TRIGGER = re.compile(r"@|#(?=\d)|:(?=\S)|www(?=\.)|GH(?=-\d)", re.IGNORECASE)


def printable(text: str) -> str:
    """Lines of text in which each control character is spelled out, as in `\\x1b`."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def for_terminal(text: str) -> str:
    """Lines that neither a terminal nor a CI runner obeys. Give them to rich as `Text`, never as markup."""
    return _CI_COMMAND.sub(r"\g<0> ", printable(text))


def terminal_line(text: str) -> str:
    """As `for_terminal`, on one line."""
    return for_terminal(" ".join(filter(None, map(str.strip, printable(text).split("\n")))))


def markdown(text: str) -> str:
    """One line of prose, for a paragraph, a heading or a table cell."""
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", terminal_line(text))
    return _GITHUB_TRIGGER.sub(r"\g<0>&#8203;", escaped)


def markdown_code(text: str, *, in_table: bool = False) -> str:
    """One line as a code span. Only a table takes a pipe in one for syntax, or undoes its escape."""
    line = terminal_line(text) or " "
    fence = _fence(line, 1)
    padding = " " if "`" in line else ""
    return fence + padding + (line.replace("|", "\\|") if in_table else line) + padding + fence


def markdown_block(text: str) -> str:
    """A fenced block that the text cannot close. Do not indent it."""
    fence = _fence(text, 3)
    return f"{fence}\n{for_terminal(text).rstrip()}\n{fence}"


def markdown_link(url: str) -> str:
    address = web_address(url)
    return f"<{address}>" if address else markdown_code(url, in_table=True)


def web_address(url: str) -> str | None:
    """The URL as it may stand in a link, or None if it does not lead to a web page."""
    if not re.match(r"https?://", url, re.IGNORECASE):
        return None
    return quote(url, safe="%/:?#=&+,;@~", errors="replace")


def xml(text: str) -> str:
    """For an element's text or a quoted attribute."""
    return html.escape(printable(text))


def shorten(text: str, limit: int) -> str:
    """Cut the middle, since a failure says most at its two ends. Shorten first, then escape."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [{len(text) - 2 * half:,} characters cut] {text[-half:]}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
