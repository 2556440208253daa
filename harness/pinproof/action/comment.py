"""The step that keeps one comment on the pull request up to date."""

import itertools
from pathlib import Path
from typing import Any

import requests

from pinproof.action.check import changes_no_pin, summary
from pinproof.action.runner import event, given
from pinproof.base.files import digest

_PAGE = 100


def main() -> None:
    pull, reports = event().get("pull_request"), Path(given("REPORTS"))
    if not pull or not given("TOKEN"):
        return
    # Each job of a matrix has a comment of its own, or else its verdict would overwrite another's.
    mark = f"<!-- pinproof {digest(given('IDENTITY'))[:12]} -->\n"
    body = {"body": f"{mark}{summary(reports)}\n\n<sub>For commit {pull['head']['sha']}.</sub>"}
    issues = f"repos/{given('GITHUB_REPOSITORY')}/issues"
    try:
        if number := _earlier(f"{issues}/{pull['number']}/comments", mark):
            _call("PATCH", f"{issues}/comments/{number}", json=body)
        elif not changes_no_pin(reports):
            _call("POST", f"{issues}/{pull['number']}/comments", json=body)
    except requests.RequestException as error:
        # A pull request from a fork gets a token that cannot write, and the summary has the same text.
        why = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        print(f"pinproof left no comment ({why}). That takes the permission `pull-requests: write`.")


def _earlier(path: str, mark: str) -> int | None:
    """Someone else's comment is never taken over, whatever it holds, since they could edit the verdict afterwards."""
    try:
        own = _call("GET", "user")["login"]
    except requests.HTTPError:  # The token of a workflow or of an app has no user.
        own = None
    for page in itertools.count(1):
        comments = _call("GET", path, params={"per_page": _PAGE, "page": page})
        for each in comments:
            author = each.get("user") or {}
            is_ours = author.get("login") == own if own else author.get("type") == "Bot"
            if is_ours and (each.get("body") or "").startswith(mark):
                return int(each["id"])
        if len(comments) < _PAGE:
            break
    return None


def _call(method: str, path: str, **more: Any) -> Any:
    headers = {"Authorization": f"Bearer {given('TOKEN')}", "Accept": "application/vnd.github+json"}
    answer = requests.request(method, f"{given('GITHUB_API_URL')}/{path}", headers=headers, timeout=30, **more)
    answer.raise_for_status()
    return answer.json()


if __name__ == "__main__":
    main()
