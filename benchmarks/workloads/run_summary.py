# /// script
# dependencies = ["attrs", "click", "filelock", "jinja2", "packaging", "pyyaml", "simplejson", "tomlkit", "tqdm"]
# ///
"""Reads settings, works under a lock and a progress bar, and renders a summary."""

import logging
import os
import random
import tempfile

import attrs
import click
import filelock
import jinja2
import simplejson
import tomlkit
import tqdm
import yaml
from packaging.specifiers import SpecifierSet

logging.basicConfig(level="INFO", format="%(asctime)s %(process)d %(message)s")
Settings = attrs.make_class("Settings", ["name", "rate", "steps"])
settings = Settings(**yaml.safe_load("{name: <first>, rate: 0.01, steps: 200}"))
losses = [1.0]
with tempfile.TemporaryDirectory() as folder, filelock.FileLock(os.path.join(folder, "lock")):
    for _ in tqdm.trange(settings.steps):
        losses.append(losses[-1] * (1 - settings.rate * random.random()))
    logging.info("finished in %s", folder)
page = jinja2.Template("{{ name | e }}: {{ losses | min | round(3) }}").render(name=settings.name, losses=losses)
click.echo(page + tomlkit.dumps(attrs.asdict(settings)) + simplejson.dumps(losses[:3]))
click.echo(list(SpecifierSet(">=2").filter(["1.0", "2.1"])))
