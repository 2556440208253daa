from pinproof.report.overview import Overview
from support.runs import cell, check, run

KNOWN = check("fail", "test_b", known=True)


def advice(*results):
    return {each.device: each for each in Overview(run(*results)).advice["demo"]}


def test_each_device_gets_the_newest_plain_cell_that_passed():
    found = advice(
        cell({"lib": "0.9"}),
        cell({"lib": "0.9"}, device="simulated"),
        cell({"lib": "0.10"}, check(), check("unsupported", "test_skipped")),
        cell({"lib": "0.10"}, KNOWN, device="simulated"),
        cell({"lib": "0.11"}, KNOWN),
        cell({"lib": "0.12"}, check(), check("error", "test_b")),
        cell({"lib": "0.13"}, writer={"lib": "0.9"}),
    )
    assert {device: each.pins for device, each in found.items()} == {"CPU": "lib==0.10", "simulated CUDA": "lib==0.9"}
    assert found["CPU"].verdict.text == "Passes on Python 3.11. Skipped, and so not known to work: test_skipped."
    assert [each.text for each in found["CPU"].caveats] == ["Fails on simulated CUDA: test_b."]


def test_nothing_is_recommended_if_nothing_passed():
    assert advice(cell(None, check("unsupported")))["CPU"].pins is None


def test_a_package_that_only_other_cells_pin_is_among_the_pins():
    newest = cell({"lib": "2"}, packages={"lib": "2", "store": "2.5", "helper": "1"})
    assert advice(cell({"lib": "1", "store": "1"}), newest)["CPU"].pins == "lib==2 store==2.5"


def test_pins_are_never_recommended_without_the_places_where_they_fail():
    elsewhere = [
        cell({"lib": "2", "extra": "5"}, check(), KNOWN),
        cell({"lib": "2"}, check("crash"), python="3.13", bare=True),
        cell({"lib": "2"}, KNOWN, writer={"lib": "1"}),
        cell({"lib": "2"}, KNOWN, target="other"),
    ]
    unrelated = [cell({"lib": "1"}, KNOWN), cell({"else": "1"}, KNOWN, target="third")]
    found = advice(cell({"lib": "2"}), *elsewhere, *unrelated)["CPU"]
    assert [(each.text, each.result) for each in found.caveats] == list(
        zip(
            [
                "Fails with extra 5 installed too: test_b.",
                "Fails on Python 3.13.",
                "Fails on saved files of some versions: test_b.",
                "Fails in other: test_b.",
            ],
            elsewhere,
            strict=True,
        )
    )
