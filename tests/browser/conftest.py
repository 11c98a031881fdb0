import pytest

from tests.support.helpers import LOAD
from tests.support.lab import FRONT_ENDS, Notebook, chromium, jupyterlab, write_notebook


@pytest.fixture(scope="session", params=FRONT_ENDS)
def server(request, tmp_path_factory):
    root, state = tmp_path_factory.getbasetemp(), tmp_path_factory.mktemp("lab")
    with jupyterlab(root, state, request.param) as address:
        yield lambda path: address(path.relative_to(root)), state / "log"


@pytest.fixture
def address_of(server):
    """Kernels write to the server's log, and none may have been sent what it cannot take."""
    address, log = server
    earlier = log.stat().st_size
    yield address
    assert b"No such comm: acp-magic" not in log.read_bytes()[earlier:]


@pytest.fixture(scope="session")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def open_file(browser, address_of):
    opened = []

    def open_one(path, **how):
        page = browser.new_context(viewport={"width": 1100, "height": 1400}).new_page()
        opened.append(Notebook(page, address_of(path), path, **how))
        return opened[-1]

    yield open_one
    for notebook in opened:
        notebook.close()


@pytest.fixture
def run_all(open_file, folder):
    """Opens a notebook of these cells, after a cell 0 that loads the extension, and runs it."""

    def run(*cells):
        write_notebook(folder / "test.ipynb", LOAD, *cells)
        notebook = open_file(folder / "test.ipynb")
        notebook.run_all()
        return notebook

    return run
