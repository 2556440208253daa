"""Mirrors, credentials and certificates, wherever uv or pip would find them."""

import os
import ssl
import subprocess

import pytest
import trustme
from uv import find_uv_bin

from pinproof.base.sources import IndexSettings, IndexSource, public_url
from pinproof.plan import index_settings, project
from pinproof.system.index import Index
from support.sources import WANTS_PRIVATE, asked, files_with, passed
from support.user import User

PASSWORD = "hunter2-s3cret"


def in_the_url(user, url):
    return url.replace("//", f"//me:{PASSWORD}@")


def in_uvs_variables(user, url):
    user.env |= {"UV_INDEX_MY_CORP_USERNAME": "me", "UV_INDEX_MY_CORP_PASSWORD": PASSWORD}
    return url


def in_poetrys_variables(user, url):
    user.env |= {"POETRY_HTTP_BASIC_MY_CORP_USERNAME": "me", "POETRY_HTTP_BASIC_MY_CORP_PASSWORD": PASSWORD}
    return url


def in_netrc(user, url):
    user.env["NETRC"].write_text(f"machine 127.0.0.1 login me password {PASSWORD}")
    return url


def in_uvs_store(user, url):
    command = [find_uv_bin(), "auth", "login", url, "--username=me", f"--password={PASSWORD}"]
    subprocess.run(command, env={"XDG_DATA_HOME": user.env["XDG_DATA_HOME"]}, check=True, capture_output=True)
    return url


def in_a_keyring(user, url):
    home = user.env["XDG_DATA_HOME"]
    User(home).write("keyring", f'#!/bin/sh\n[ "$1 $3" = "get me" ] && echo {PASSWORD}').chmod(0o755)
    user.env |= {"PATH": f"{home}:{os.environ['PATH']}", "UV_KEYRING_PROVIDER": "subprocess"}
    return url.replace("//", "//me@")


@pytest.mark.parametrize(
    "place", [in_the_url, in_uvs_variables, in_poetrys_variables, in_netrc, in_uvs_store, in_a_keyring]
)
def test_a_password_is_found_and_never_written(user, private, cache, place):
    private.credentials = f"me:{PASSWORD}"
    user.script("job.py", f"import os\nprint(os.environ)\n{WANTS_PRIVATE}", "acme==1.0")
    option = f"--index=my-corp={place(user, private.url)}"
    runs = [user.run("job.py", option), user("lock", "job.py", option)]
    passed(runs[0])
    assert runs[1].code == 0, runs[1].stderr
    assert not any(PASSWORD in ran.stdout + ran.stderr for ran in runs)
    assert files_with(PASSWORD, user.folder, cache) == []


@pytest.mark.slow
@pytest.mark.parametrize("place", ["command line", "files"])
def test_no_search_writes_a_password(user, private, cache, place):
    private.credentials = f"me:{PASSWORD}"
    private.publish("acme", "3.0", "raise ValueError", date="2024-03-01")
    url = in_the_url(user, private.url)
    line, options = (f"--extra-index-url {url}\n", []) if place == "files" else ("", ["--index", url])
    old, new = (user.write(f"{number}.txt", f"{line}acme=={number}.0") for number in (1, 3))
    user.write("job.py", "import acme")
    for words in (["check", "--base", old, "--head", new], ["bisect", "--good", old, "--bad", new], ["bump", old]):
        ran = user(*words, "job.py", *options)
        assert (ran.code, PASSWORD in ran.stdout + ran.stderr) == (int(words[0] == "check"), False), ran.stderr
        assert files_with(PASSWORD, user.folder / "reports", cache) == []


def test_a_wrong_password_is_an_error_that_names_the_index(user, index, private):
    private.credentials = "me:another"
    user.script("job.py", "import acme", "acme==1.0")
    ran = user.run("job.py", "--index", in_the_url(user, private.url))
    assert (ran.code, f"{private.url}, asked for acme, answered 401" in ran.only["reason"]) == (3, True)
    assert (PASSWORD in ran.stdout + ran.stderr, asked(index, "acme")) == (False, False)


@pytest.mark.slow
@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_a_company_authority_is_trusted_where_uv_trusts_it(user, private, tmp_path, variable):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    private.use_tls(context)
    user.script("job.py", WANTS_PRIVATE, "acme==1.0")
    result = user.run("job.py", "--index", private.url).only
    assert (result["outcome"], "certificate" in result["reason"].lower()) == ("error", True), result["reason"]
    (folder := tmp_path / "certificates").mkdir()
    authority.cert_pem.write_to_path(folder / "company.pem")
    trusted = {"SSL_CERT_FILE": folder / "company.pem", "SSL_CERT_DIR": folder}
    user.env |= dict.fromkeys(trusted, "") | {variable: trusted[variable]}
    passed(user.run("job.py", "--index", private.url))
    wheel = private.projects["acme"][1]
    url = private.url.replace("/simple", f"/files/{wheel.name}#{wheel.hash.replace(':', '=')}")
    passed(user.run(user.write("plain.py", WANTS_PRIVATE), "--with", f"acme @ {url}"))


@pytest.mark.slow
@pytest.mark.parametrize("place", ["PIP_INDEX_URL", "PIP_CONFIG_FILE", "the user's", "the environment's"])
def test_pips_mirror_is_followed_when_uv_has_none(user, index, private, tmp_path, place):
    private.publish("lib", "1.0")
    home, settings = User(user.env["XDG_CONFIG_HOME"]), f"[global]\nindex-url = {private.url}"
    # A request for the public index would end at this proxy, which refuses it.
    env = dict.fromkeys(["HTTPS_PROXY", "https_proxy"], index.url.removesuffix("/simple"))
    env |= {"UV_DEFAULT_INDEX": "", "PIP_INDEX_URL": "", "PIP_CONFIG_FILE": "", "VIRTUAL_ENV": home.folder / "venv"}
    if place.startswith("PIP"):
        env[place] = private.url if place == "PIP_INDEX_URL" else home.write("ci.conf", settings)
    else:
        home.write("pip/pip.conf" if place == "the user's" else "venv/pip.conf", settings)
    user.script("job.py", WANTS_PRIVATE, "acme==1.0")
    assert passed(user.run("job.py", env=env))["sources"] == {}
    assert user.run("job.py", env=env | {"UV_DEFAULT_INDEX": index.url}).only["outcome"] == "fail"


def test_pips_wheelhouse_hides_no_release_and_changes_no_lock(user, index, private):
    (folder := user.env["XDG_DATA_HOME"] / "wheels").mkdir()
    for wheel in (private.projects["acme"][0], private.publish("extra", "1.0")):
        (folder / wheel.name).write_bytes(wheel.data)
    user.script("job.py", "import acme\nassert acme.SOURCE == 'public'", "acme==2.0")
    assert user("lock", "job.py").code == 0
    env = {"UV_DEFAULT_INDEX": "", "PIP_INDEX_URL": index.url, "PIP_FIND_LINKS": f"{folder} {folder}/absent"}
    assert user("lock", "job.py", "--check", env=env).code == 0
    user.script("other.py", "import extra", "acme==2.0", "extra==1.0")
    assert passed(user.run("other.py", env=env))["sources"] == {"extra": folder.as_uri()}


def test_with_no_settings_the_public_index_is_the_default(user, monkeypatch):
    for name, value in (user.env | {"UV_DEFAULT_INDEX": "", "PIP_INDEX_URL": public_url()}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(user.folder)
    project.at.cache_clear()
    assert index_settings.read(None).default == IndexSettings().default


def test_a_password_is_not_sent_to_another_host():
    corp, other = IndexSource(f"https://me:{PASSWORD}@corp.example/a"), IndexSource("https://other.example/a")
    index = Index(IndexSettings(typed=(corp, other)))
    assert (index.login(IndexSource("https://corp.example/b")), index.login(other)) == (("me", PASSWORD), None)
