import pytest

from tests.browsers import BROWSER_NAMES, open_browser


@pytest.fixture(scope="package", params=BROWSER_NAMES)
def browser_page(request, tmp_path_factory):
    with open_browser(request.param, tmp_path_factory.mktemp("downloads")) as page:
        yield page


@pytest.fixture
def page(browser_page):
    """A page in each browser. A script error or a CSP violation fails the test."""
    browser_page.set_viewport(1000, 800)
    yield browser_page
    errors = browser_page.list_errors()
    browser_page.evaluate("[localStorage.clear(), sessionStorage.clear()]")
    assert not errors
