import pytest

from pinproof.system.views.private import Views


@pytest.fixture(params=["as this machine allows", "copy"])
def _each_view(request, monkeypatch):
    if request.param == "copy":
        monkeypatch.setattr(Views, "_can_mount", lambda *_: False)
