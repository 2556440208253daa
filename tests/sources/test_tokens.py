"""An index whose URL holds a token."""

import pytest

from pinproof.base.secrets import untagged
from pinproof.base.sources import IndexSource
from support.sources import WANTS_PRIVATE, asked, files_with, passed, uv_lock

TOKEN, OTHER = "q8Zr41LmXw7Tb2Kd", "Vn3Hs9PcYe5Ju6Ga"


def protect(index, token=TOKEN):
    """Make the index ask for a token in its path, and return its URL."""
    index.prefix = f"/{token}/me"
    return index.url.replace("/simple", f"{index.prefix}/simple")


def assert_hidden(runs, *folders):
    assert not any(TOKEN in ran.stdout + ran.stderr for ran in runs)
    assert files_with(TOKEN, *folders) == []


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        (f"{TOKEN}/me/repo/python/simple", "****/me/repo/python/simple"),
        ("xKqPzWmRtYbNcVdH/me", "****/me"),
        (f"priv/{'0a1b' * 12}/me/repo/pypi/simple", "priv/****/me/repo/pypi/simple"),
        ("t/me-1b4e28ba-2fa1-11d2-883f-0016d3cca427/simple", "t/****/simple"),
        ("_packaging/1b4e28ba-2fa1-11d2-883f-0016d3cca427/pypi/simple", None),
        ("3f786850e387550fdab836ed7e6dc881de23001b/cu129", None),
        ("artifactory/api/pypi/pypi-internal-releases/simple", None),
    ],
)
def test_an_address_has_no_token(path, shown):
    address = IndexSource(f"https://host/{path}").address
    assert (untagged(address), IndexSource(address).address) == (f"https://host/{shown or path}", address)


def test_two_indexes_that_differ_only_in_what_is_masked_stay_apart():
    assert IndexSource(f"https://host/{TOKEN}").address != IndexSource(f"https://host/{OTHER}").address


@pytest.mark.slow
@pytest.mark.parametrize("place", ["--index", "--index-url", "UV_INDEX", "pip.conf", "uv.toml", "login"])
def test_a_token_is_used_and_never_written(user, private, cache, test_tools, place):
    url, options = protect(private), []
    for name, wheel in {**test_tools, "lib": private.publish("lib", "1.0")}.items():
        private.projects[name] = [wheel]
    if place == "login":
        private.prefix, private.credentials = "", f"{TOKEN}:"
        user.env["UV_INDEX"] = private.url.replace("//", f"//{TOKEN}@")
    elif place == "pip.conf":
        settings = user.write(place, f"[global]\nindex-url = {url}")
        user.env |= {"PIP_CONFIG_FILE": settings, "UV_DEFAULT_INDEX": "", "UV_INDEX_URL": "", "PIP_INDEX_URL": ""}
    elif place == "uv.toml":
        user.write(place, f'[[index]]\nurl = "{url}"')
    elif place == "UV_INDEX":
        user.env[place] = url
    else:
        options = [place, url]
    user.script("job.py", WANTS_PRIVATE, "acme==1.0")
    runs = [user.run("job.py", *options), user("lock", "job.py", *options), user("lock", "--check", "job.py", *options)]
    runs.append(user.run("job.py", "--isolated", *options))
    assert [ran.code for ran in runs] == [0] * 4, [ran.stdout + ran.stderr for ran in runs]
    assert_hidden(runs, user.folder / "reports", user.folder / "constraints", cache)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["requirements.txt", "uv.lock"])
def test_a_token_in_a_pin_file_reaches_no_report_of_a_search(user, index, private, cache, name):
    private.publish("acme", "3.0", "raise ValueError", date="2024-03-01", requires=["lib"])
    url = protect(private)
    for version in ("1.0", "3.0"):
        pins = uv_lock(("acme", version, url)) if name == "uv.lock" else f"--extra-index-url {url}\nacme=={version}"
        user.write(f"{version}/{name}", pins)
    user.write("job.py", "import acme")
    for command, old, new, code in (("check", "--base", "--head", 1), ("bisect", "--good", "--bad", 0)):
        ran = user(command, "job.py", old, f"1.0/{name}", new, f"3.0/{name}")
        assert ran.code == code, ran.stdout + ran.stderr
        assert_hidden([ran], user.folder / "reports", cache)


@pytest.mark.slow
def test_a_lock_is_installed_with_whichever_token_the_user_has(user, index, private, own_cache):
    user.script("job.py", WANTS_PRIVATE, "acme==1.0")
    assert user("lock", "job.py", "--index", protect(private)).code == 0
    (lock,) = (user.folder / "constraints").rglob("*.txt")
    url = protect(private, OTHER)
    without = user.run("job.py").only
    assert (without["outcome"], "--index" in without["reason"], asked(index, "acme")) == ("error", True, False)
    assert user("lock", "--check", "job.py", "--index", url).code == 0
    assert user("check", "job.py", "--head", lock, "--index", url).code == 0
    passed(user.run("job.py", "--index", url))


@pytest.mark.slow
def test_a_lock_with_its_token_written_out_is_still_current(user, private, cache, monkeypatch):
    url = protect(private)
    user.script("job.py", WANTS_PRIVATE, "acme==1.0")
    with monkeypatch.context() as earlier:
        for module in ("base.sources", "lock.lockfile"):
            earlier.setattr(f"pinproof.{module}.without_path_tokens", str)
        user("lock", "job.py", "--index", url, env={"PINPROOF_CACHE_DIR": user.folder / "earlier"})
    assert files_with(TOKEN, user.folder / "constraints")
    runs = [user("lock", "--check", "job.py", "--index", url), user.run("job.py"), user.run("job.py", "--index", url)]
    assert [ran.code for ran in runs] == [0] * 3
    assert_hidden(runs, user.folder / "reports", cache)


@pytest.mark.parametrize("fault", [401, 500, "query"])
def test_an_error_shows_no_token(user, private, cache, fault):
    url = f"{private.url}?token={TOKEN}" if fault == "query" else protect(private)
    private.misbehave("acme-", fault)
    user.write("uv.toml", f'[[index]]\nurl = "{url}"')
    user.script("job.py", WANTS_PRIVATE, "acme==1.0")
    ran = user.run("job.py", env={"UV_HTTP_RETRIES": 0})
    assert ran.code == (2 if fault == "query" else 3)
    assert_hidden([ran], user.folder / "reports", cache)


def test_the_login_of_a_page_of_links_is_not_kept(user, private, cache):
    private.html, private.credentials = True, f"me:{TOKEN}"
    private.publish("own", "1.0")
    user.env["UV_FIND_LINKS"] = private.url.replace("//", f"//me:{TOKEN}@") + "/own"
    ran = user.run(user.script("job.py", "import own", "own==1.0"))
    passed(ran)
    assert_hidden([ran], user.folder / "reports", cache)
