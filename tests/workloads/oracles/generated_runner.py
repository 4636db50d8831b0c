"""generated_runner.py RESULTS PROGRAMS: run the generated programs in the JSON file PROGRAMS, all in one process.

Appends a line of JSON for each to the file RESULTS. If a program kills the process, another carries on after it.
"""

import contextlib
import io
import json
import sys
import types
import warnings
from pathlib import Path

from recording import Results, run_surviving_crashes


def run(name, home, source):
    """Returns all that the program prints, and its warnings."""
    path = Path(f"{name}.py").absolute()
    path.write_text(source)
    module = types.ModuleType("__main__" if home == "main script" else name)
    module.__file__ = str(path)
    if home != "unlisted module":
        sys.modules[module.__name__] = module
    with contextlib.redirect_stdout(io.StringIO()) as output, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            exec(compile(source, path, "exec"), vars(module))
        except Exception as error:
            print("stopped by", type(error).__name__)
    return output.getvalue() + "".join(sorted({f"{warning.category.__name__}\n" for warning in caught}))


def forget_loads():
    """A load whose helper's input was rebound is compiled at the next compile, which here is another program's."""
    frozen_helpers = sys.modules.get("_jitonce.numba.entries.frozen_helpers")
    if frozen_helpers is not None:
        frozen_helpers._libraries.clear()


def main(results_path, programs_path):
    results, programs = Results(results_path), json.loads(Path(programs_path).read_text())

    def run_all(names):
        for name in names:
            results.add(name, run(name, *programs[name]))
            forget_loads()

    run_surviving_crashes(run_all, list(programs), results)


if __name__ == "__main__":
    main(*sys.argv[1:])
