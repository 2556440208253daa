"""What older results say only in sentences is read into fields as they are loaded."""

import json

from pinproof.model.results import encode, load
from pinproof.model.sightings import series_of
from support.runs import cell, check, run

OLD_NOTE = "Nothing ran on the simulated GPU: no operator used a tensor on it, so a pass says nothing of CUDA."


def loaded(tmp_path, *dropped):
    document = json.loads(encode(run(cell(None, check(), check("fail", "test_b", expected=True), notes=[OLD_NOTE]))))
    (result,) = document["results"]
    result["checks"][1]["reason"] = "xfail: not yet"
    for part in (result, *result["checks"]):
        for name in dropped:
            part.pop(name, None)
    (tmp_path / "results.json").write_text(json.dumps(document))
    (result,) = load(tmp_path).results
    return result.device_unused, [each.name for each in series_of([result])[0].sightings[0].failures]


def test_the_sentences_of_an_older_result_mean_what_they_did(tmp_path):
    assert loaded(tmp_path, "source_kinds", "device_unused", "xfail") == (True, [])


def test_the_sentences_of_today_s_results_decide_nothing(tmp_path):
    assert loaded(tmp_path) == (False, ["test_b"])
