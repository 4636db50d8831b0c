"""upstream_runner.py RESULTS TEST…: run Numba's own tests, and append a line of JSON for each to the file RESULTS.

A TEST is named from numba.tests, as in test_enums.TestEnum.test_compare. Each module runs in a process of its own, so
its outcomes do not depend on the other modules. If a test kills the process, another carries on after it.
"""

import functools
import importlib
import itertools
import random
import sys
import unittest

import numba.tests.support  # noqa: F401  (imported once, and not in every child)
import numpy as np
from recording import Results, run_surviving_crashes

PACKAGE = "numba.tests."


class Recorder(unittest.TestResult):
    def __init__(self, results):
        super().__init__()
        self._results = results

    def startTest(self, test):
        super().startTest(test)
        # Some tests draw unseeded inputs. Every run must give them the same ones.
        random.seed(0)
        np.random.seed(0)
        self.errors, self.failures, self.skipped, self.expectedFailures, self.unexpectedSuccesses = [], [], [], [], []

    def stopTest(self, test):
        super().stopTest(test)
        kinds = {
            "error": self.errors,
            "failure": self.failures,
            "unexpected success": [(test, "") for test in self.unexpectedSuccesses],
            "expected failure": self.expectedFailures,
            "skip": self.skipped,
        }
        outcome, detail = next(((kind, found[0][1]) for kind, found in kinds.items() if found), ("pass", ""))
        self._results.add(test.id().removeprefix(PACKAGE), outcome, detail)


def module_of(test):
    return test.rsplit(".", 2)[0]


def run_module(results, tests):
    module = importlib.import_module(PACKAGE + module_of(tests[0]))
    suite = unittest.TestSuite()
    for test in tests:
        _, class_name, method = test.rsplit(".", 2)
        if hasattr(cls := getattr(module, class_name, None), method):
            suite.addTest(cls(method))
        else:
            results.add(test, "absent")  # from this release of Numba
    suite.run(Recorder(results))


def main(path, *tests):
    results = Results(path)
    for _, group in itertools.groupby(tests, module_of):
        run_surviving_crashes(functools.partial(run_module, results), list(group), results)


if __name__ == "__main__":
    main(*sys.argv[1:])
