import subprocess

import pytest


@pytest.fixture
def git():
    def git(folder, *words):
        settings = ["-c", "user.name=Bot", "-c", "user.email=bot@example.org", "-c", "commit.gpgsign=false"]
        done = subprocess.run(["git", *settings, *map(str, words)], cwd=folder, check=True, capture_output=True)
        return done.stdout.decode().strip()

    return git
