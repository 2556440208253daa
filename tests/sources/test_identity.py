"""A package comes from where its file says, or the cell is an error. Its namesakes are other packages."""

import pytest

from pinproof.base.sources import public_url
from support.sources import WANTS_PRIVATE, asked, passed, uv_lock
from support.user import REUSABLE

BUG = "raise ValueError('the bug')"


def check(user, base, head, name="uv.lock"):
    files = [f"--{side}={user.write(f'{side}/{name}', text)}" for side, text in (("base", base), ("head", head))]
    return user("check", "job.py", "--json", *files).json


def culprits(answer):
    assert answer.get("verdict") == "regressed", answer
    return [(each["package"], each["good"], each["bad"]) for each in answer["culprits"]]


@pytest.mark.slow
def test_check_blames_a_private_release_and_never_asks_for_its_namesake(user, index, private):
    for version in ("3.0", "4.0"):
        private.publish("acme", version, BUG, date=f"2024-0{version[0]}-01")
        index.publish("acme", version)
    user.write("job.py", "import acme")
    base, head = (uv_lock(("acme", version, private.url), ("lib", "1.0", index.url)) for version in ("1.0", "4.0"))
    assert culprits(check(user, base, head)) == [("acme", "2.0", "3.0")]
    assert (asked(index, "acme"), asked(private, "lib")) == (False, False)


@pytest.mark.slow
def test_a_release_that_only_moves_to_another_index_is_run_on_both_sides(user, index, private):
    user.write("job.py", WANTS_PRIVATE)
    answer = check(user, *(uv_lock(("acme", "1.0", each.url), ("lib", "1.0", index.url)) for each in (private, index)))
    assert culprits(answer) == []
    assert any(f"acme 1.0 came from the index {private.url}" in note for note in answer["notes"]), answer["notes"]


@pytest.mark.slow
def test_an_update_is_not_blamed_for_what_a_move_to_another_index_broke(user, index, private):
    index.publish("lib", "2.0")
    user.write("job.py", WANTS_PRIVATE)
    base = uv_lock(("acme", "1.0", private.url), ("lib", "1.0", index.url))
    assert culprits(check(user, base, uv_lock(("acme", "1.0", index.url), ("lib", "2.0", index.url)))) == []


@pytest.mark.slow
def test_bisect_between_two_locks_keeps_to_their_index(user, index, private):
    private.publish("acme", "3.0", BUG, date="2024-03-01")
    user.write("job.py", WANTS_PRIVATE)
    good, bad = (user.write(f"{v}/uv.lock", uv_lock(("acme", v, private.url))) for v in ("1.0", "3.0"))
    answer = user("bisect", "job.py", "--json", "--good", good, "--bad", bad).json
    assert [(each["good"], each["bad"]) for each in answer["culprits"]] == [("2.0", "3.0")]
    assert not asked(index, "acme")


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["closed", 401, 404, "lacks the release"])
def test_a_source_that_cannot_supply_its_package_is_named(user, index, private, fault):
    if fault == "closed":
        private.close()
    elif isinstance(fault, int):
        private.misbehave(".", fault)
    else:
        del private.projects["acme"][0]
    user.write("job.py", "import acme")
    ran = user.run("job.py", "--with", user.write("pins/uv.lock", uv_lock(("acme", "1.0", private.url))))
    assert (ran.code, ran.only["outcome"]) == (3, "error")
    assert private.url in ran.only["reason"]
    assert not asked(index, "acme")


@pytest.mark.slow
def test_namesakes_share_neither_an_installation_nor_a_result(user, private):
    user.script("job.py", WANTS_PRIVATE, "acme==1.0", "lib==1.0", settings=REUSABLE)
    first = passed(user.run("job.py", "--index", private.url))
    assert first["sources"] == {"acme": private.url}
    assert f"From the index {private.url}: acme." in first["notes"]
    assert f"--index {private.url}" in first["reproduce"]
    namesake = user.run("job.py").only
    assert (namesake["outcome"], namesake["cached"], namesake["sources"]) == ("fail", False, {})
    assert passed(user.run("job.py", "--index", private.url))["cached"]


@pytest.mark.slow
def test_a_committed_lock_records_the_index_and_keeps_to_it(user, index, private):
    user.script("job.py", WANTS_PRIVATE, "acme==1.0")
    assert user("lock", "job.py").code == 0
    assert user("lock", "job.py", "--check", "--index", private.url).code == 1
    passed(user.run("job.py", "--index", private.url))
    assert user("lock", "job.py", "--index", private.url).code == 0
    (lock,) = user.folder.glob("constraints/*/*.txt")
    assert f"acme==1.0  # from {private.url}\nlib==1.0\n" in lock.read_text()
    assert user("lock", "job.py", "--check", "--index", private.url).code == 0
    index.requests.clear()
    passed(user.run("job.py", "--no-cache"))
    user.write("plain.py", WANTS_PRIVATE)
    passed(user.run("plain.py", "--with", lock))
    assert not asked(index, "acme")


def test_the_default_index_stands_for_the_public_one(user, index):
    index.publish("lib", "1.0")
    user.write("job.py", "import lib")
    # A request for the public index would end at this proxy, which refuses it.
    user.env["HTTPS_PROXY"] = user.env["https_proxy"] = index.url.removesuffix("/simple")
    result = passed(user.run("job.py", "--with", user.write("pins/uv.lock", uv_lock(("lib", "1.0", public_url())))))
    assert result["sources"] == {}


@pytest.mark.slow
def test_a_file_with_another_hash_is_not_run_even_if_it_is_installed_already(user, index):
    wheel = index.publish("lib", "1.0")
    user.write("job.py", "import lib")
    passed(user.run("job.py", "--with", "lib==1.0"))
    passed(user.run("job.py", "--with", user.write("right.txt", f"lib==1.0 --hash={wheel.hash}")))
    wrong = f"lib==1.0 --hash=sha256:{'0' * 64}"
    ran = user.run("job.py", "--with", user.write("wrong.txt", wrong))
    assert (ran.code, ran.only["outcome"]) == (3, "error")
    assert "Hash mismatch" in ran.only["reason"]
    assert check(user, f"lib==1.0 --hash={wheel.hash}", wrong, "pins.txt")["verdict"] == "inconclusive"


def pip_lock(*files):
    """A pylock.toml as `pip lock` writes it, of files that are given with their indexes."""
    text = 'lock-version = "1.0"\ncreated-by = "pip"\n'
    for index, file in files:
        name, version = file.name.split("-")[:2]
        url, sha256 = index.url.replace("/simple", f"/files/{file.name}"), file.hash.partition(":")[2]
        text += f'[[packages]]\nname = "{name}"\nversion = "{version}"\n'
        text += f'wheels = [{{ url = "{url}", hashes = {{ sha256 = "{sha256}" }} }}]\n'
    return text


@pytest.mark.slow
def test_a_wheel_s_address_is_its_source_where_a_lock_names_no_index(user, index, private):
    index.publish("lib", "2.0", "raise ValueError", date="2024-02-01")
    index.publish("lib", "3.0", "raise ValueError", date="2024-03-01")
    user.write("job.py", f"import lib\n{WANTS_PRIVATE}")
    for name, number in (("old.toml", 0), ("new.toml", 2)):
        user.write(name, pip_lock((private, private.projects["acme"][0]), (index, index.projects["lib"][number])))
    answer = user("check", "job.py", "--json", "--base", "old.toml", "--head", "new.toml").json
    assert [(each["package"], each["bad"]) for each in answer["culprits"]] == [("lib", "2.0")]
    assert not asked(index, "acme")
