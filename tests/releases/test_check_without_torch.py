"""`pinproof check` on real releases that need no torch."""

import pytest

pytestmark = pytest.mark.releases

# tensorboard 2.20.0 imports pkg_resources, which setuptools 82 no longer has (tensorflow/tensorboard issue 7064).
VERSIONS = {
    "absl-py": ("2.2.2", "2.3.1"),
    "grpcio": ("1.73.1", "1.76.0"),
    "markdown": ("3.8", "3.10"),
    "markupsafe": ("3.0.2", "3.0.3"),
    "numpy": ("2.2.6", "2.3.5"),
    "packaging": ("24.2", "25.0"),
    "pillow": ("11.3.0", "12.0.0"),
    "protobuf": ("6.31.1", "6.33.2"),
    "setuptools": ("80.9.0", "82.0.0"),
    "tensorboard": ("2.20.0", "2.20.0"),
    "tensorboard-data-server": ("0.7.2", "0.7.2"),
    "typing-extensions": ("4.14.1", "4.15.0"),
    "werkzeug": ("3.1.3", "3.1.4"),
}


def test_setuptools_is_blamed_among_eleven_changed_pins(user):
    user.write("board.py", "from tensorboard import default\n\nassert default.get_plugins()\n")
    for side, name in enumerate(("base.txt", "head.txt")):
        user.write(name, "".join(f"{package}=={versions[side]}\n" for package, versions in VERSIONS.items()))
    ran = user("check", "board.py", "--base", "base.txt", "--head", "head.txt", "--python", "3.11", "--json")
    answer = ran.json
    assert (ran.code, answer["verdict"], len(answer["changes"])) == (1, "regressed", 11), ran.stderr
    assert answer["culprits"] == [{"package": "setuptools", "good": "81.0.0", "bad": "82.0.0"}]
    assert "pkg_resources" in answer["regressions"][0]["signature"]
    assert answer["safe_part"] == [change for change in answer["changes"] if change["package"] != "setuptools"]
    assert answer["cure"] == {"package": "tensorboard", "from": "2.20.0", "to": "2.21.0"}
