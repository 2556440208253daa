from pinproof.model.settings import Settings


def test_only_settings_that_can_change_a_result_become_options():
    assert Settings(jobs=4, no_cache=True).options() == []
    settings = Settings(seed=0, repeat=3, timeout=1.5, profile="deep", torch_backend="cpu", isolated=True)
    assert (
        " ".join(settings.options())
        == "--profile deep --torch-backend cpu --seed 0 --repeat 3 --timeout 1.5 --isolated"
    )


def test_the_index_option_holds_no_credentials():
    assert Settings(index_url="http://me:p@ss@localhost:1/simple").options() == [
        "--index-url",
        "http://localhost:1/simple",
    ]
