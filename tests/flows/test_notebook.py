"""In a real Jupyter kernel."""

import nbclient
import nbformat

from tests.flows.test_from_python import PANEL, doing


def outputs_of(project, *cells):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=120, resources={"metadata": {"path": project.root}}).execute()
    return [cell.outputs for cell in notebook.cells]


def test_a_notebook_shows_progress_in_place_and_the_result_as_html(project, agent):
    call = PANEL | {"n": 3} | doing(agent, "answer(reason='<img src=x onerror=alert(1)>')")
    ran, shown = outputs_of(project, f"import ledger\nledger.run(**{call})", "ledger.show('latest', 'U001')")
    progress, result = (output.data["text/html"] for output in ran)
    assert '<progress value="3" max="3">' in progress and "3/3 done" in progress
    assert (
        result.startswith("<p>Disclosure: These units are simulated.</p>") and "100% <span>said yes to “buys”" in result
    )
    unit = shown[0].data["text/html"]
    assert "&lt;img src=x" in unit and "<img" not in unit + result
