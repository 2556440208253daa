# /// script
# requires-python = ">=3.9"
# dependencies = ["dep"]
#
# [tool.pinproof]
# title = "Training"
# preload = ["dep"]
# timeout = 600
# pass_env = ["TOKEN"]
# drift = "report"
# matrix = [
#   { python = "3.11", pins = { dep = { range = ">=1", take = "minor" }, helper = "1.0" } },
#   { python = "3.11", pins = { dep = "<1.1" }, device = ["cpu", "simulated"], profiles = ["full"] },
# ]
# known_issues = [{ when = { dep = "==1.1" }, check = "*", signature = "too new", url = "https://example.org/4" }]
# ///
import os

import dep

assert os.environ["TOKEN"] == "passed"
assert dep.VERSION != "1.1", "too new"
