import subprocess

import pytest


@pytest.fixture
def publish(index):
    """Publishes 1.0, 2.0 and so on, a month apart. A release is its source, or a dict of `Index.publish`'s options."""

    def publish(name, *releases):
        for number, release in enumerate(releases, 1):
            options = release if isinstance(release, dict) else {"source": release}
            index.publish(name, f"{number}.0", **{"date": f"2024-{number:02}-01", **options})

    return publish


@pytest.fixture
def git():
    def git(folder, *words):
        settings = ["-c", "user.name=Bot", "-c", "user.email=bot@example.org", "-c", "commit.gpgsign=false"]
        done = subprocess.run(["git", *settings, *map(str, words)], cwd=folder, check=True, capture_output=True)
        return done.stdout.decode().strip()

    return git
