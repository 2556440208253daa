import pytest

from pinproof.run.view import Views


@pytest.fixture(params=["as this machine allows", "copy"])
def _each_view(request, monkeypatch):
    if request.param == "copy":
        monkeypatch.setattr(Views, "_overlay", lambda *_: None)
