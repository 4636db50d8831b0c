import json

import probed
import wheels

EXECUTE = """
import nbclient, nbformat
notebook = nbclient.execute(nbformat.read("primes.ipynb", 4), startup_timeout=300)
print(nbformat.writes(notebook))
"""


def execute(user):
    """Run the notebook on a new kernel, and return the outputs of each cell."""
    cells = json.loads(user.run_plain("python", "-c", EXECUTE, env={"PYTHONPATH": probed.PATH}).stdout)["cells"]
    return {cell["id"]: cell.get("outputs") for cell in cells}


def shown(outputs, cell, kind="text/plain"):
    (output,) = outputs[cell]
    return "".join(output["data"][kind])


def test_a_notebook_compiles_only_when_its_cell_is_new(user):
    wheels.copy_example("notebook", user)
    path = user.work / "primes.ipynb"
    first = execute(user)
    assert (shown(first, "call"), probed.names_compiled(user), first["enable"]) == ("78498", ["count_primes"], [])

    notebook = json.loads(path.read_text())
    notebook["cells"].insert(0, {**notebook["cells"][1], "id": "renumber", "source": "pass"})
    path.write_text(json.dumps(notebook))
    second = execute(user)
    assert (shown(second, "call"), probed.names_compiled(user)) == ("78498", [])
    assert "<th>numba</th><td>1</td><td>0</td>" in shown(second, "stats", "text/html")

    path.write_text(path.read_text().replace("range(2, limit)", "range(3, limit)"))
    assert (shown(execute(user), "call"), probed.names_compiled(user)) == ("78497", ["count_primes"])
