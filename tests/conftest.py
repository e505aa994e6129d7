import pytest


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright runs, no other event loop can start in this thread."""
    from browsers import chromium

    with chromium() as running:
        yield running
