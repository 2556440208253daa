"""Keeps credentials out of everything that pinproof prints or stores."""

import base64
import itertools
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote, quote_plus, unquote

MASK = "****"
# A long user name without a password is a token. A short one is a name, as in `git@`.
_IN_URL = re.compile(r"(?<=://)(?:([^\s/:@]*:)([^\s/]+)|([^\s/:@]{16,}))(?=@)")
# A signed link to a file has its credential in the query.
_IN_QUERY = re.compile(r"(?i)([?&][\w-]{0,30}(?:token|secret|password|credential|signature|sig)=)[^\s&#'\"<>]+")
_TELLING_NAME = re.compile(
    r"(?i)(TOKEN|SECRETS?|PASSW(OR)?D|PASSPHRASE|CREDENTIALS?|COOKIE|AUTHORIZATION|(API|ACCESS|SECRET|PRIVATE)KEY"
    r"|(^|_)(KEY|PASS|PAT|AUTH|DSN)|_PWD)(_|\d|$)"
)
_TELLING_VALUE = re.compile(r"(hf_|gh[pousr]_|github_pat_|glpat-|sk-|pypi-|xox[a-z]-|AKIA|eyJ|Bearer )[\w.=/+-]{12,}")
_ORDINARY = re.compile(r"(?i)(dis|en)abled?|default|offline|online|required|optional|[~.]+/.*")
# Masking anything shorter would also mask ordinary words and numbers.
SHORTEST_SECRET, _SHORTEST_PIECE = 6, 3
# This many characters in a row of a secret are masked wherever they stand, as in a diff or a text that was wrapped.
_STRETCH = 12


def without_url_passwords(text: str) -> str:
    return _IN_URL.sub(lambda found: (found[1] or "") + MASK, text)


def without_logins(text: str) -> str:
    """Take the user's name out of each URL too, so that the URL still works wherever netrc has the credentials."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def is_credential(name: str, value: str) -> bool:
    is_path = (
        os.path.isabs(value) and os.path.isdir(os.path.dirname(value)) and (os.path.exists(value) or "/" in value[1:])
    )
    is_ordinary = len(value) < SHORTEST_SECRET or is_path or _ORDINARY.fullmatch(value)
    return not is_ordinary and bool(_TELLING_NAME.search(name) or _TELLING_VALUE.fullmatch(value))


class Secrets:
    def __init__(self, variables: Mapping[str, str], texts: Sequence[str] = ()) -> None:
        """The secrets are the variables that look like credentials, and the passwords of URLs there or in `texts`."""
        values = [value for name, value in variables.items() if is_credential(name, value)]
        values += [line for value in values for line in value.splitlines() if len(line) >= 16]
        for found in _IN_URL.finditer("\n".join([*variables.values(), *texts])):
            # The second is what an Authorization header holds.
            values += [found[2] or found[3], base64.b64encode(os.fsencode(unquote(found[0]))).decode()]
        forms = {form for value in values for form in _forms(value) if len(form) >= SHORTEST_SECRET}
        self._forms = sorted(forms, key=len, reverse=True)
        self._stretches = {form[n : n + _STRETCH] for form in forms for n in range(len(form) - _STRETCH + 1)}

    def mask(self, text: str) -> str:
        text = _IN_QUERY.sub(rf"\1{MASK}", without_url_passwords(text))
        for form in self._forms:
            text = text.replace(form, MASK)
        if not self._forms:
            return text
        # pytest shortens a long value to its two ends, as in 'abc...xyz', and a message may be cut off at its end.
        *pieces, last = text.split("...")
        pieces = [*(self._without_start(piece, _SHORTEST_PIECE) for piece in pieces), self._without_start(last, 8)]
        return self._without_stretches("...".join([pieces[0], *map(self._without_end, pieces[1:])]))

    def command(self, words: Sequence[str]) -> str:
        """A command line to show. `--env NAME=SECRET` becomes `--env NAME`, which works wherever NAME is set."""
        shown = list(words[:1])
        for previous, word in itertools.pairwise(words):
            option = "--env=" if word.startswith("--env=") else ""
            if (option or previous == "--env") and self.mask(word) != word:
                shown.append(option + word.removeprefix(option).partition("=")[0])
            else:
                shown.append(self.mask(word))
        return shlex.join(shown)

    def _without_stretches(self, text: str) -> str:
        kept: list[str] = []
        end = 0
        for start in (n for n in range(len(text)) if text[n : n + _STRETCH] in self._stretches):
            if start > end or not kept:
                kept += [text[end:start], MASK]
            end = start + _STRETCH
        return "".join([*kept, text[end:]])

    def _without_start(self, text: str, shortest: int) -> str:
        """Mask the beginning of a secret, if the text ends with one."""
        forms = (form for form in self._forms if text[-shortest:] in form)
        sizes = (n for form in forms for n in range(shortest, len(form)) if text.endswith(form[:n]))
        size = max(sizes, default=0)
        return text[:-size] + MASK if size else text

    def _without_end(self, text: str) -> str:
        """Mask the end of a secret, if the text begins with one."""
        forms = (form for form in self._forms if text[:_SHORTEST_PIECE] in form)
        sizes = (n for form in forms for n in range(_SHORTEST_PIECE, len(form)) if text.startswith(form[-n:]))
        size = max(sizes, default=0)
        return MASK + text[size:] if size else text


def in_message(message: str, words: Sequence[str]) -> str:
    """Mask an error message. It may come before the options are understood, so any variable may have been passed."""
    typed = (re.fullmatch(r"(?s)(?:--env=)?(\w+)=([^=].*)", word) for word in words)
    return Secrets({**os.environ, **{found[1]: found[2] for found in typed if found}}, words).mask(message)


def _forms(value: str) -> Iterator[str]:
    """The ways in which a program is likely to write a value."""
    raw = os.fsencode(value)
    yield from (value, unquote(value), quote(raw), quote(raw, safe=""), quote_plus(raw), repr(value)[1:-1])
    # base64 takes three bytes at a time, so the result depends on how much comes first, such as a user's name.
    yield from (base64.b64encode(raw[skipped:]).decode() for skipped in range(3))
