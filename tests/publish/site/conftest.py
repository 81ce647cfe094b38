import pytest


@pytest.fixture(autouse=True)
def _no_script_fails_or_is_refused(request):
    """The browser reports on its console whatever the content policy stops."""
    faults = []
    if "page" in request.fixturenames:
        page = request.getfixturevalue("page")
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    yield
    assert faults == []
