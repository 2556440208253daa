"""Takes out of a cell's words what must not be stored or shared."""

import re
from pathlib import Path

from msgspec.structs import replace

from pinproof.base.secrets import Secrets
from pinproof.model.events import Event
from pinproof.model.results import Check, Recorded
from pinproof.run.job import Job
from pinproof.system.cache import Cache


class Scrubber:
    """Removes this machine's paths and the user's credentials, since results get committed and shared."""

    def __init__(self, job: Job, cache: Cache, scratch: Path) -> None:
        target = job.cell.target
        self._plain = Secrets(job.variables, target.own_words)
        # `diff` compares the logs of watched runs, and must see that a secret has changed.
        self.secrets = Secrets(job.variables, target.own_words, tagged=True) if job.watch else self._plain
        places = {target.root: "<project>/", target.folder: "./", scratch: "<run>/", cache.packages: "<run>/"}
        places[cache.runs] = "<run>/"  # Shared bytecode can name the run that compiled it.
        places |= {job.python.stdlib: "<stdlib>/", Path.home(): places.get(Path.home(), "~/")}
        self._patterns = []
        for path, name in sorted(places.items(), key=lambda place: -len(place[0].parts)):
            if len(path.parts) > 1:
                # pytest writes some paths as ../../x.
                tails = "|".join(re.escape("/".join(path.parts[n:])) for n in range(1, len(path.parts)))
                self._patterns.append((rf"(?:{re.escape(str(path))}|(?:\.\./)+(?:{tails}))(?:/|(?![\w.-]))", name))
        self._patterns.append((r"(?:<run>|\.\.)/\S*?/site-packages/", ""))

    def text(self, text: str) -> str:
        for pattern, name in self._patterns:
            text = re.sub(pattern, name, text)
        return self._plain.mask(text)

    def event(self, event: Event) -> Event:
        """Mask an event before checks are made of it, so that two tests whose ids become the same are summed up."""
        texts = {field: getattr(event, field) for field in ("signature", "reason", "detail", "message")}
        masked = {field: text and self._plain.mask(text) for field, text in texts.items()}
        name, *names = (each and self._plain.check_name(each) for each in (event.name, *event.names))
        return replace(event, name=name, names=names, circumstances=[*map(self.text, event.circumstances)], **masked)

    def check(self, check: Check) -> Check:
        texts = {"detail": check.detail, "reason": check.reason, "message": check.message}
        return replace(check, **{field: text and self.text(text) for field, text in texts.items()})

    def recorded(self, value: Recorded) -> Recorded:
        return replace(value, check=self._plain.check_name(value.check), name=self._plain.mask(value.name))
