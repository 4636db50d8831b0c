"""run_twice.py STEP PROGRAM...: runs each program with the argument STEP, and prints the names of those that fail.

Each runs in a fork, as the main script of a process that has set Numba up but compiled nothing. That saves most of the
cost of a process for each.
"""

import os
import sys
import traceback
import types

from numba.core.registry import cpu_target

cpu_target.target_context.refresh()


def run(path, step):
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__, sys.argv = path, [path, step]
    try:
        with open(path) as source:
            exec(compile(source.read(), path, "exec"), vars(main))
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


for program in sys.argv[2:]:
    if (child := os.fork()) == 0:
        os.dup2(2, 1)
        os._exit(run(program, sys.argv[1]))
    if os.waitpid(child, 0)[1]:
        print(os.path.basename(program), flush=True)
