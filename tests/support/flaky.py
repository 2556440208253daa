"""Made-up histories of releases that fail at random, for the tests and the benchmark of the repeats."""

import random
from collections import Counter, defaultdict

from pinproof.search.budget import Budget
from pinproof.search.flakiness.jury import Jury
from pinproof.search.flakiness.policy import Tally

BUDGET = 250


class History:
    """Releases 0, 1, 2 and so on, each of which fails at its own rate."""

    jobs = 2

    def __init__(self, rates, chance, spare=2):
        self.rates, self.chance, self.spare = rates, chance, spare
        self.seen, self.confirmed, self.runs = defaultdict(Tally), set(), 0

    def tally(self, release):
        return self.seen[release]

    def tallies(self):
        return self.seen.values()

    def run(self, releases):
        for release in releases:
            failed, before = self.chance.random() < self.rates[release], self.seen[release]
            self.seen[release] = Tally(before.failed + failed, before.passed + (not failed))
            self.runs += 1

    def confirm(self, releases):
        self.run([release for release in releases if release not in self.confirmed])
        self.confirmed.update(releases)

    def culprit(self):
        """As bisect does it: the bad end gets five runs in which to fail."""
        line, found = range(len(self.rates)), []
        self.run([0, line[-1]])
        while not self.seen[line[-1]].failed:
            if self.seen[line[-1]].runs == 5:
                return None
            self.run([line[-1]])
        jury = Jury(self, 0, line[-1], Budget(lambda: self.runs))
        conclusion = jury.conclude(lambda: found.append(jury.along(line, int)) or found[-1])
        return found[-1][1] if conclusion.kind == "sure" else None


def outcomes(searches, rates, spare=2, before=lambda rate: 0):
    """How searches end over 2 to 30 releases, of which a random one brings a failure at a random rate."""
    chance, counts = random.Random(1), Counter()
    for _ in range(searches):
        length, rate = chance.randint(2, 30), chance.uniform(*rates)
        first = chance.randrange(1, length)
        history = History([before(rate)] * first + [rate] * (length - first), chance, spare)
        named = history.culprit()
        counts["unsure" if named is None else "right" if named == first and before(rate) < rate else "wrong"] += 1
        assert history.runs <= BUDGET + 32
    return {name: counts[name] / searches for name in ("right", "unsure", "wrong")}
