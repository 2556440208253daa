"""Keeps credentials out of everything that pinproof prints or stores.

A secret is known by its place in a text, by its shape, or by the name that it is held under. `Secrets` remembers those
that it has been shown, and so finds them again in a text that gives no such sign.
"""

import base64
import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from urllib.parse import quote, quote_plus, unquote

MASK = "****"
_Span = tuple[int, int]
_QUOTED = r""""([^"\n]+)"|'([^'\n]+)'|\{([^}\n:]+)\}"""
# In each pattern, the secret is the last group that matched. A short user name without a password is no token.
_IN_URLS = (
    r"://(?:([^\s/:@]{16,})(?::|:x-oauth-basic)?|[^\s/:@]*:([^\s/]+))@",
    r"(?i)[?&][\w-]{0,30}(?:token|secret|password|pwd|credential|signature|sig|api[_-]?key)=([^\s&#'\"<>]+)",
)
_ANYWHERE = (
    *_IN_URLS,
    rf"(?i); ?(?:password|pwd|accountkey|sharedaccesskey)=(?:{_QUOTED}|([^;\n'\"]+))",
    # After a bracket, a comma or an indent, it is a keyword argument in a traceback.
    rf"(?i)p(?<![\w(]p)(?<![, ] p)(?:assword|wd)=(?![/=])(?:{_QUOTED}|([^;=\n'\"]+(?=;)|[^\s;&'\"]+))",
    r"(?<![\w-])((?:(?:hf_|sk-|pypi-)(?=[\w-]{0,40}[^\W_]{16})|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ)"
    r"[\w-]{12,}(?:\.[\w-]{8,})*)",
    r"Bearer (?![a-z]{,20}\b)([\w.=/+-]{12,})",
)
# This is `NAME=VALUE`, `NAME: VALUE` or `--NAME VALUE`. A value may hold further pairs, so it is only looked ahead at.
_PAIR = re.compile(
    r"(?<![\w.-])(--[\w.-]+(?= )|[\w.-]+(?=[\"']? *[=:]))[\"']? *[=:]? *"
    rf"(?={_QUOTED}|((?:(?:Bearer|Basic|Token) )?[^\s;,&'\"=:-][^\s;,&'\"]{{,4000}}))"
)
_SURE_NAME = re.compile(
    r"(?i:PASSW(OR)?D|PASSPHRASE|SECRETS?(?![a-z])|(API|ACCESS|PRIVATE)_?KEY|CREDENTIALS?$|COOKIE$|AUTHORIZATION$"
    r"|(^_.*|API|ACCESS|AUTH|HF)_?TOKEN$|_PWD$|(^|_)PASS$)|TOKEN_?\d*$|(^|_)(KEY|PAT)$"
)
# In a program, a `key` or a `token` is most often a word. Under such a name, only what is no word counts.
_LIKELY_NAME = re.compile(r"(?i)(TOKEN|CREDENTIALS?|COOKIE|(^|_)(KEY|PASS|PAT|AUTH|DSN))(_|\d|$)")
_WORDS = re.compile(r"(?s).{,7}|\w+://[^@]*|[<\[#].*|.*[^!-~].*|(([A-Z]?[a-z]{1,15}\d{,3}|\d{1,9})([_./-]|$))+")
_PLAIN_NAME = re.compile(
    r"(?i)(^|_)(sort|cache|config|primary|partition|public|[be]os|pad|unk|sep|cls|mask|stop|max|per|no)_(key|token)"
    r"(_\d+)?$|_(file|path|dir|name|type|length|backend|provider|sock)$"
)
_PLAIN_VALUE = re.compile(
    r"(?i)|[01]|true|false|yes|no|on|off|none|null|(dis|en)abled?|default|offline|online|required|optional|[~.]+/.*"
)
# Masking anything shorter wherever it stands would also mask ordinary words and numbers.
_SHORTEST_SECRET, _SHORTEST_PIECE = 6, 3
# This many characters in a row of a secret are masked wherever they stand, as in a diff or a text that was wrapped.
_STRETCH = 12


def without_url_passwords(text: str) -> str:
    return untagged(_tagged(text, _matches(_IN_URLS, text)))


def without_logins(text: str) -> str:
    """Take the user's name out of each URL too, so that the URL still works wherever netrc has the credentials."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def without_path_tokens(text: str) -> str:
    """Mask the tokens in the paths of indexes' URLs. The masks have tags, so two indexes never become one."""
    return _tagged(text, _path_tokens(text))


def untagged(text: str) -> str:
    return re.sub(r"\*{4}~[a-z]{6}", MASK, text)


def is_credential(name: str, value: str) -> bool:
    """Whether a variable is a password or a token, or holds one."""
    return any(_held(name, value))


class Secrets:
    def __init__(self, variables: Mapping[str, str], texts: Sequence[str] = (), *, tagged: bool = False) -> None:
        """`texts` are the words of a command line. With `tagged`, texts that differ in a secret differ once masked."""
        self._has_tags = tagged
        self._short: frozenset[str] = frozenset()
        self._pieces: set[str] = set()
        self._ends: set[str] = set()
        self.learn([*variables.items(), *_named(texts)])

    def learn(self, named: Iterable[tuple[str, str]]) -> None:
        """Remember the secrets in these values, each of which comes with the name that it is held under."""
        values = set()
        for name, value in named:
            values |= {value[start:end] for start, end in _held(name, value)}
            # This is what an Authorization header holds.
            logins = re.findall(r"://([^\s/:@]*:[^\s/]+)@", value)
            values |= {base64.b64encode(os.fsencode(unquote(login))).decode() for login in logins}
        forms = {form for value in values if len(value) >= _SHORTEST_SECRET for form in _forms(value)}
        self._short |= {form for form in forms if _SHORTEST_SECRET <= len(form) < _STRETCH}
        for form in forms:
            self._pieces |= {form[n : n + size] for size in (_STRETCH // 2, _STRETCH) for n in range(len(form))}
            self._ends |= {end for n in range(_SHORTEST_PIECE, _STRETCH) for end in (f"{form[:n]}.", f".{form[-n:]}")}

    def mask(self, text: str) -> str:
        masked = _tagged(text, [*self._known(text), *_matches(_ANYWHERE, text)])
        return masked if self._has_tags else untagged(masked)

    def check_name(self, name: str) -> str:
        """Tests are told apart and selected by their names, so what only looks like a token stays."""
        return untagged(_tagged(name, [*self._known(name), *_matches(_IN_URLS, name)]))

    def command(self, words: Sequence[str]) -> str:
        """A command line to show. `--env NAME=SECRET` becomes `--env NAME`, which works wherever NAME is set."""
        self.learn(_named(words))
        shown: list[str] = []
        for (name, value), word in zip(_named(words), words, strict=False):
            start = word.removesuffix(value)
            masked = self.mask(start + _tagged(value, _held(name, value)))
            is_variable = word.startswith("--env=") or shown[-1:] == ["--env"]
            shown.append(start.rstrip("=") or masked if is_variable and masked != word else masked)
        return shlex.join(shown)

    def _known(self, text: str) -> Iterator[_Span]:
        for form in (form for form in self._short if form in text):
            yield from (found.span() for found in re.finditer(re.escape(form), text))
        # Every stretch covers one of these steps, so a long log need not be searched at each of its characters.
        step, pieces = _STRETCH // 2, self._pieces
        for near in (n for n in range(0, len(text) - step + 1 if pieces else 0, step) if text[n : n + step] in pieces):
            starts = range(max(near - step, 0), min(near, len(text) - _STRETCH) + 1)
            yield from ((n, n + _STRETCH) for n in starts if text[n : n + _STRETCH] in pieces)
        # pytest shortens a long value to its two ends, as in 'abc...xyz', and a message may be cut off at its end.
        for start, end in (found.span() for found in re.finditer(r"\.\.\.+|\Z", text) if pieces):
            sizes = range(_SHORTEST_PIECE if end > start else 8, _STRETCH)
            yield from ((start - n, start) for n in sizes if n <= start and f"{text[start - n : start]}." in self._ends)
            yield from ((end, end + n) for n in sizes if f".{text[end : end + n]}" in self._ends)


def _named(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The value in each word of a command line, with its name. Then the variables that the shell may have put there."""
    for previous, word in zip(["", *words], words, strict=False):
        option = previous if re.fullmatch(r"-[\w.-]+", previous) and word[:2] != "--" else ""
        pair = re.fullmatch(r"(?s)(?:--env=)?([\w.+-]+)=([^=].*)", word)
        yield (pair[1], pair[2]) if pair and {*_held(option, word)} == {*_held("", word)} else (option, word)
    yield from ((name, value) for name, value in os.environ.items() if any(value in word for word in words))


def _held(name: str, value: str) -> Iterator[_Span]:
    """Where the secrets are in a value that is held under a name."""
    yield from _matches(_ANYWHERE, value)
    pairs = ((pair[1], *pair.span(pair.lastindex or 0)) for pair in _PAIR.finditer(value))
    for key, start, end in ((name, 0, len(value)), *pairs):
        start += len(scheme[0]) if (scheme := re.match(r"(Bearer|Basic|Token) ", value[start:end])) else 0
        if _is_secret(key, value[start:end]):
            yield start, end
        elif re.search(r"(?i)index|links|channel|mirror|hook", key):
            yield from ((start + first, start + last) for first, last in _path_tokens(value[start:end]))


def _is_secret(name: str, value: str) -> bool:
    name = re.sub(r"\W", "_", name)
    is_telling = _SURE_NAME.search(name) or (_LIKELY_NAME.search(name) and not _WORDS.fullmatch(value))
    if not is_telling or _PLAIN_NAME.search(name) or _PLAIN_VALUE.fullmatch(value):
        return False
    is_in_a_folder = os.path.isabs(value) and os.path.isdir(os.path.dirname(value))
    return not (is_in_a_folder and (os.path.exists(value) or "/" in value[1:]))


def _path_tokens(text: str) -> Iterator[_Span]:
    """The parts of URLs' paths that follow a word for a token, or that look random and are no commit."""
    for url in re.finditer(r"https?://[^\s/]+([^\s'\"`]*)", text):
        for part in re.compile(r"(?<=/)[\w=%-]{8,}(?![\w.*+-])").finditer(text, *url.span(1)):
            is_random = re.search(r"(?i)(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{14}|(?-i:^(?=.*[a-z])(.*?[A-Z]){4})", part[0])
            is_token = is_random and len(part[0]) >= 16 and not re.fullmatch(r"[0-9a-f]{40}", part[0])
            if is_token or text.endswith(("/t/", "/priv/", "/token/"), 0, part.start()):
                yield part.span()


def _matches(patterns: Iterable[str], text: str) -> Iterator[_Span]:
    return (found.span(found.lastindex or 0) for pattern in patterns for found in re.finditer(pattern, text))


def _tagged(text: str, spans: Iterable[_Span]) -> str:
    """Mask the spans, and follow each mask with a digest. It has no digits, which `diff` would read as numbers."""
    hidden, kept, done = bytearray(len(text)), [], 0
    for start, end in spans:
        hidden[start:end] = b"x" * len(text[start:end])
    for start, end in (run.span() for run in re.finditer(b"xx*", hidden)):
        digest = hashlib.sha256(text[start:end].encode(errors="replace")).digest()
        kept += [text[done:start], MASK, "~", *(chr(ord("a") + byte % 26) for byte in digest[:6])]
        done = end
    return "".join([*kept, text[done:]])


def _forms(value: str) -> Iterator[str]:
    """The ways in which a program is likely to write a value."""
    raw = os.fsencode(value)
    yield from (value, unquote(value), quote(raw), quote(raw, safe=""), quote_plus(raw), repr(value)[1:-1])
    yield re.sub(r"-?\d+", "#", value)  # This is how `diff` shows a line that is too noisy to compare.
    # base64 takes three bytes at a time, so the result depends on how much comes first, such as a user's name.
    yield from (base64.b64encode(raw[skipped:]).decode() for skipped in range(3))
