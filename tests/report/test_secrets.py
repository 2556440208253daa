"""Credentials reach no report, log, stored result or message."""

import base64
import shlex
import time

import pytest

from pinproof import cli
from pinproof.base.secrets import Secrets, is_credential
from support.sources import files_with

TOKEN, PASSWORD = "Tk55/secret+value-0123456789abcdefghij", "Zq9pw77x"
# The first has no telling shape. The second has one, and is put together here so that no scanner takes it for real.
OPAQUE, SHAPED = "q8Zr41LmXw7Tb2Kd", "hf_" + "Abc123xyz" * 4
COMMIT = "3f786850e387550fdab836ed7e6dc881de23001b"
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


@pytest.mark.parametrize(
    "line",
    [
        "--token {}",
        "--hf-token={}",
        "--wandb.api_key {}",
        "wandb.api_key={}",
        "+trainer.logger.password={}",
        "--set db.password={}",
        "--wandb-key {}",
        "--opts lr=0.1,secret={},seed=1",
        """--config '{{"apiKey": "{}", "seed": 1}}'""",
        "-H 'Authorization: Bearer {}'",
        "--command 'python train.py --token {} --seed 1'",
        "--db 'host=db password={} user=me'",
        """--db "host=db password='{0} {0}' user=me" """,
        "--db 'Server=db;Pwd={0} {0};Uid=me'",
        "--db 'Server=db;Password={{{0};{0}}}'",
        "--db 'jdbc:postgresql://db/x?user=me&password={}&ssl=true'",
        "--db redis://:{}@cache:6379/0",
        "--db https://{}:@host/a",
        "--index-url https://host/{}/me/",
        "--index corp=https://host/t/{}/simple",
        "--index=https://host/simple?token={}",
    ],
)
def test_a_secret_among_the_arguments_is_masked_there_and_in_a_log(line):
    words = shlex.split(line.format(OPAQUE))
    assert OPAQUE not in Secrets({}).command(words) + Secrets({}, words).mask(" ".join(words))
    assert Secrets({}).command(words).count("****") == 1
    if "{0}" not in line:
        assert Secrets({}, words).mask(f"refused {OPAQUE}.") == "refused ****."


def test_an_argument_is_known_by_its_shape_or_by_the_variable_that_it_came_from(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", OPAQUE)
    assert Secrets({}).command([SHAPED, "-t", OPAQUE, "--password", "abc"]) == "'****' -t '****' --password '****'"


@pytest.mark.parametrize(
    "line",
    [
        "--max-tokens 100000 --tokenizer bert-base --token-budget 1000000 --eos-token '<|endoftext|>'",
        "--sort-key reward_mean sort_key=created_at --key episode_return --obs-key observations",
        f"--revision {COMMIT} cache_key={COMMIT} --index https://host/{COMMIT}/ --with 'a @ git+https://host/a@{COMMIT}'",
        "--use-auth-token --verbose --token-file token.txt --auth basic --password-file secrets/db.txt",
        "--pin pytest-secret==1.0.0 --model hf_DistilBert_large -k test_password",
        "test_secret.py test_a.py tests/test_password.py::test_login",
        "--index https://host/_packaging/onnxruntime-cuda-12/pypi/simple --db sqlite:///a.db",
    ],
)
def test_ordinary_arguments_stay(line):
    words = shlex.split(line)
    assert (Secrets({}).command(words), Secrets({}, words).mask(line)) == (shlex.join(words), line)


def test_source_code_stays():
    source = "connect(password=args.password)\nconnect(host, password=given)\n    password=given,\nPWD=/srv key=len"
    assert SECRETS.mask(source) == source


def test_tests_whose_names_only_look_like_tokens_stay_apart():
    assert SECRETS.check_name(f"test[{SHAPED}-{PASSWORD}]") == f"test[{SHAPED}-****]"


@pytest.mark.parametrize(
    "variable",
    [
        *("DB_PASSWORD=abc", "PGPASSWORD=123", "MYSQL_PWD=x", "HF_TOKEN=abc", "SECRET_KEY_BASE=words", "OPENAI_KEY=a"),
        *("DB=postgres://me:x@db", "DB=redis://:x@db", "DB=host=db password=x", "DB=PWD=x;UID=me", f"ANY={SHAPED}"),
        *(f"PIP_INDEX_URL=https://host/{OPAQUE}/me", "JAVA_OPTS=-Xmx1g -Ddb.password=x", f"TOKEN_GITHUB={OPAQUE}"),
    ],
)
def test_a_variable_that_holds_a_credential(variable):
    assert is_credential(*variable.split("=", 1))


@pytest.mark.parametrize(
    "variable",
    [
        *("TOKENIZERS_PARALLELISM=false", "SSH_AUTH_SOCK=/gone/agent.12", "XAUTHORITY=/gone/Xauth9", "PWD=/gone/a"),
        *("OLDPWD=/gone", "MAX_TOKENS=100000", "DATABASE_URL=sqlite://", "GIT_AUTHOR_NAME=Ann Lee", "USE_AUTH=true"),
        *("HF_TOKEN=", "HF_HUB_DISABLE_IMPLICIT_TOKEN=1", "GIT_CONFIG_KEY_0=core.hooksPath", f"GITHUB_SHA={COMMIT}"),
        *("PIP_INDEX_URL=https://host/simple", "REMOTE=ssh://git@host/a", "LS_COLORS=di=01;34:*.key=00;90:"),
    ],
)
def test_an_ordinary_variable(variable):
    assert not is_credential(*variable.split("=", 1))


def test_a_whole_shell_and_a_long_log_take_little_time():
    variables = {f"NAME_{n}_{'TOKEN' if n % 2 else 'HOME'}": f"{n}{OPAQUE[: 6 + n % 11]}" for n in range(200)}
    log = "tests/test_a.py ........ loss=0.25 at https://host/a\n" * 100_000
    began = time.process_time()
    assert Secrets(variables).mask(f"{log}199{OPAQUE[:7]}") == f"{log}****"
    assert time.process_time() - began < 20


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        ["run"],
        ["check", "--base", "old.txt", "--head", "new.txt"],
        ["bisect", "--good", "old.txt", "--bad", "new.txt"],
        ["bump", "old.txt"],
        ["diff", "--base", "old.txt", "--head", "new.txt"],
    ],
    ids=lambda words: words[0],
)
def test_no_command_shows_or_keeps_a_secret_argument(user, cache, publish, words):
    publish("lib", "def f(*words): print(words)", "def f(*words): raise ValueError(words)")
    user.script("job.py", "import lib, os, sys\nlib.f(sys.argv[2], sys.argv[3:], os.environ['DB'])", "lib")
    user.write("old.txt", "lib==1.0")
    user.write("new.txt", "lib==2.0")
    given = ["--env", f"DB=Server=db;Pwd={PASSWORD};", "--", "--token", OPAQUE, SHAPED, "--max-tokens", "100000"]
    ran = user(*words, "job.py", "--json", *given)
    assert (ran.code in (0, 1), "100000" in ran.stdout) == (True, True), ran.stderr
    for secret in (PASSWORD, OPAQUE, SHAPED):
        assert (secret in ran.stdout + ran.stderr, files_with(secret, user.folder, cache)) == (False, [])


@pytest.mark.slow
def test_nothing_that_a_check_writes_or_prints_holds_one(user, cache, publish):
    publish("lib", "")
    tests = """
        import os, pinproof_cell, pytest
        @pytest.mark.parametrize("token", [os.environ["API_TOKEN"]])
        def test_it(token):
            print(token, os.environ["DATABASE"])
            pinproof_cell.record(token, 1)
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
