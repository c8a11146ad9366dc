import pytest

from simulator.replay import search


@pytest.fixture
def short_search(monkeypatch):
    """Most of a short replay's time is the search for static ratios."""
    monkeypatch.setattr(search, "ROUNDS", 0)
    monkeypatch.setattr(search, "SAMPLE_S", 4)
