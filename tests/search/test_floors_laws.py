"""What `bounds --floors` answers and costs, on random projects whose true floors are known."""

import math
import random
from datetime import date, timedelta

import pytest

from support.memory import MemoryEngine, MemoryUser


def random_project(chance, engine, packages):
    """Publish the releases, and return a suite with the lowest release of each package that passes it."""
    truth, tests = {}, ["def test_never(): 1 / 0"] * chance.randint(0, 1)
    false = chance.sample(range(packages), chance.randint(0, min(4, packages)))
    for number in range(packages):
        name, count = f"lib{number}", chance.randint(2, 12)
        works = chance.randint(2, count) if number in false else 1
        # Any release but the answer may be broken at import, and so may all from some later one on.
        hole, end = (chance.choice([0, 0, 0, chance.randint(1, count)]) for _ in range(2))
        days = sorted(chance.sample(range(1000), count))
        for version, day in enumerate(days, 1):
            is_broken = (version == hole != works) or works < end <= version
            fault = f"raise {'RuntimeError' if version == hole else 'OSError'}('lib{'x' * number}')"
            source = fault if is_broken else "feature = 1" * (version >= works)
            engine.publish(name, f"{version}.0", source, date=str(date(2020, 1, 1) + timedelta(day)))
        truth[name] = f"{works}.0"
        if chance.random() < 0.3:
            tests.insert(0, f"import {name}\n{name}.feature")
        tests.append(f"def test_{name}():\n    import {name}\n    {name}.feature")
    return "\n".join(tests), truth


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(n, marks=pytest.mark.slow) for n in range(12, 40))])
def test_it_finds_the_true_floors_at_a_cost_that_follows_the_false_ones(tmp_path, seed):
    chance, engine = random.Random(seed), MemoryEngine()
    suite, truth = random_project(chance, engine, packages := chance.choice([1, 2, 3, 5, 10, 30]))
    user = MemoryUser(tmp_path / "work", engine)
    user.script("test_it.py", suite, *(f"{name}>=1" for name in truth))
    ran = user("bounds", "test_it.py", "--floors", "--json")
    assert {each["package"]: each["works"] for each in ran.json["floors"]} == truth
    false = sum(works != "1.0" for works in truth.values())
    assert ran.code == bool(false)
    assert any(dict(job.packages) == truth and not job.only for job in engine.ran)
    # Each false floor may take a bisection for itself and one for each broken release that hides it.
    assert len(engine.ran) <= (false + 1) * (packages + 3) * math.log2(12 * packages)
