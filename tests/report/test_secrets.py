"""Credentials reach no report, log, stored result or message."""

import base64

import pytest

from pinproof import cli
from pinproof.base.secrets import Secrets

TOKEN, PASSWORD = "Tk55/secret+value-0123456789abcdefghij", "Zq9pw77x"
SECRETS = Secrets({"HF_TOKEN": TOKEN, "DATABASE": f"postgres://me:{PASSWORD}@db/x"})


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"bad token {TOKEN}!", "bad token ****!"),
        ("?t=Tk55%2Fsecret%2Bvalue-0123456789abcdefghij", "?t=****"),
        ("assert 'Tk55/secret+...9abcdefghij' == 'x'", "assert '****...****' == 'x'"),
        ("it was cut at Tk55/secret+va", "it was cut at ****"),
        (f"password {PASSWORD} refused", "password **** refused"),
        ("'postgres://me:Zq9p...b/x'", "'postgres://me:****...b/x'"),
        ("- secret+value-0123456789abX", "- ****X"),
        (base64.b64encode(b"user:" + TOKEN.encode()).decode(), "dXNlcjpU****"),
        ("Basic bWU6WnE5cHc3N3g=", "Basic ****"),
        ("https://you:p@ss@host/a and https://0123456789abcdef@host", "https://you:****@host/a and https://****@host"),
        (
            "ssh://git@host:22/a, http://host:80/a@b and so on...",
            "ssh://git@host:22/a, http://host:80/a@b and so on...",
        ),
    ],
)
def test_a_secret_is_masked_however_it_is_written(text, masked):
    assert SECRETS.mask(text) == masked


def test_ordinary_values_stay(tmp_path):
    variables = {"USE_TOKEN": "1", "KEY_FILE": str(tmp_path / "key"), "MUJOCO_GL": "osmesa", "MAX_TOKENS": "100000"}
    text = " ".join(variables.values())
    assert Secrets(variables).mask(text) == text


def test_a_command_passes_a_secret_by_its_name_alone():
    words = ["pinproof", "--env", f"HF_TOKEN={TOKEN}", f"--env=HF_TOKEN={TOKEN}", "--env", "A=1", "--", f"-t={TOKEN}"]
    assert SECRETS.command(words) == "pinproof --env HF_TOKEN --env=HF_TOKEN --env A=1 -- '-t=****'"


def test_nothing_that_a_check_writes_or_prints_holds_one(user, cache, publish):
    publish("lib", "")
    tests = """
        import os, pytest
        @pytest.mark.parametrize("token", [os.environ["API_TOKEN"]])
        def test_it(token):
            print(token, os.environ["DATABASE"])
            assert token == "x"
    """
    user.write("test_it.py", tests)
    user.write("pins.txt", "lib==1.0")
    options = "--env", f"API_TOKEN={TOKEN}", "--env", f"DATABASE=postgres://me:{PASSWORD}@db/x"
    ran, refused = user("check", "test_it.py", "--head", "pins.txt", *options), user("check", "--head", TOKEN, *options)
    assert (ran.code, refused.code, "test_it[****]" in ran.stdout) == (1, 2, True)
    files = [path for top in (user.folder / "reports", cache / "results") for path in top.rglob("*") if path.is_file()]
    for text in (ran.stdout, ran.stderr, refused.stderr, *(path.read_text() for path in files)):
        assert not [piece for piece in (TOKEN[:8], TOKEN[-8:], PASSWORD) if piece in text]


def test_the_traceback_of_a_bug_in_pinproof_holds_none(monkeypatch, capsys):
    monkeypatch.setenv("API_TOKEN", TOKEN)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("pinproof.commands.cache.main", lambda _: {}[TOKEN])
    assert cli.main(["cache"]) == 3
    said = capsys.readouterr().err
    assert "Traceback" in said
    assert "KeyError: '****'" in said
    assert TOKEN not in said
