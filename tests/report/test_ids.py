"""What an id stands for is kept in fields. Only a results.json that lacks them has its ids taken apart."""

import json

import pytest

from pinproof.model.results import encode, load
from pinproof.plan.cells import Cell, UnknownCell, select
from pinproof.plan.loading import load_targets
from pinproof.plan.lock_request import LockRequest
from support.runs import cell, drift, run


@pytest.mark.parametrize("target", ["demo", "a+python", "demo-py3.9"])
@pytest.mark.parametrize("version", ["2.1.0", "2.1.0+cpu", "2.1.0+pypi"])
def test_an_older_document_gets_the_fields_from_its_ids(tmp_path, target, version):
    pins = {"torch": version}
    reader, reading = cell(pins, target=target), cell(pins, target=target, writer={"torch": "2.0+cpu"})
    whole = run(
        reader,
        reading,
        planned=[reader.id, reading.id],
        reader_ids={reading.id: reader.id},
        drift=[drift(target=target)],
    )
    document = json.loads(encode(whole))
    del document["reader_ids"]
    for result in document["results"]:
        del result["reader_id"], result["writer_id"]
    for point in document["drift"][0]["points"]:
        del point["python"]
    (tmp_path / "results.json").write_text(json.dumps(document))
    assert load(tmp_path) == whole


def test_the_ids_of_a_current_document_are_not_taken_apart(tmp_path):
    odd = cell({"lib": "1+py3.9"})
    (tmp_path / "results.json").write_bytes(encode(run(odd, planned=[odd.id])))
    assert load(tmp_path).reader_ids == {}


def test_every_reading_is_found_by_its_id_whatever_its_versions_look_like(tmp_path):
    (tmp_path / "scenario.toml").touch()
    (target,) = load_targets([str(tmp_path)])
    cells = [Cell(target, "3.11", "cpu", LockRequest(pins={"lib": version})) for version in ("1", "1+cpu", "1+pypi")]
    pairs = {reader.reading_id(writer): (reader, writer) for reader in cells for writer in cells}
    selection = select(cells, list(pairs))
    assert (selection.cells, selection.readings) == ([], list(pairs.values()))
    assert selection.reader_ids == {name: reader.id for name, (reader, _) in pairs.items()}
    with pytest.raises(UnknownCell, match="there is no cell"):
        select(cells, [f"{cells[0].id}+py3.11-lib_2"])
