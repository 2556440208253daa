import pytest


@pytest.fixture
def publish(index):
    """Publishes 1.0, 2.0 and so on, a month apart. A release is its source, or a dict of `Index.publish`'s options."""

    def publish(name, *releases):
        for number, release in enumerate(releases, 1):
            options = release if isinstance(release, dict) else {"source": release}
            index.publish(name, f"{number}.0", **{"date": f"2024-{number:02}-01", **options})

    return publish
