"""The step that finds the commit with the old pins, and fetches it into a shallow clone."""

import base64
import re
import sys

from pinproof.action.runner import append, event, git, given


def find() -> str:
    """It is empty if there are no old pins."""
    happened, base = event(), given("BASE")
    pull = happened.get("pull_request")
    parents = re.findall(r"(?m)^parent (\w+)", (git("cat-file", "commit", "HEAD") or "").partition("\n\n")[0])
    if pull and base == pull["base"]["sha"]:
        head = pull["head"]["sha"]
        # The event's base can be older than the commit that GitHub merged the pull request into.
        if parents[1:] == [head]:
            return _fetched(parents[0])
        if _is_shallow():
            _fetch("--unshallow", base, str(git("rev-parse", "HEAD")))
        # Under `pull_request_target` the checkout is the base branch, whose verdict says nothing of the pull request.
        if git("merge-base", "--is-ancestor", head, "HEAD") is None:
            sys.exit("pinproof needs the pull request to be checked out, as it is by default under `on: pull_request`.")
        # The pull request's own branch was checked out. Pins that have moved since it began are not its changes.
        return git("merge-base", _fetched(base), "HEAD") or base
    if base or given("PINS"):
        return base and _fetched(base)
    # A push that makes a branch has zeros for the commit before it.
    before = happened.get("merge_group", {}).get("base_sha") or happened.get("before", "")
    return _fetched(before) if before.strip("0") else _fetched(parents[0]) if parents else ""


def _fetched(revision: str) -> str:
    if commit := git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"):
        return commit
    _fetch("--depth=1" if _is_shallow() else "--no-tags", revision)
    return str(git("rev-parse", "FETCH_HEAD"))


def _is_shallow() -> bool:
    return git("rev-parse", "--is-shallow-repository") == "true"


def _fetch(option: str, *revisions: str) -> None:
    """The checkout's own credentials come first. If it kept none, a private repository needs the token."""
    words = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", option, "origin", "--", *revisions)
    login = base64.b64encode(f"x-access-token:{given('TOKEN')}".encode()).decode()
    # In a variable, the header is neither written to disk nor shown by `ps`.
    with_token = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"http.{given('GITHUB_SERVER_URL')}/.extraheader",
        "GIT_CONFIG_VALUE_0": f"Authorization: Basic {login}",
    }
    if git(*words) is None and (not given("TOKEN") or git(*words, env=with_token) is None):
        sys.exit("pinproof could not fetch the commit with the old pins. Check out with `fetch-depth: 0`.")


if __name__ == "__main__":
    append("GITHUB_OUTPUT", f"commit={find()}")
