"""An error or a signal at a line of these hooks leaves the program right. workloads/injection/inject.py says how."""

import json
import re

import pytest
from builders.toolchain import python
from harness import WORKLOADS

AS_CYTHON_DOES = r"handler-raises, \w+, [\w/.]+:\d+: (?!the peer).*Cython.Compiler.Errors.CompileError: \S+\.pyx"


@pytest.mark.long
@pytest.mark.parametrize("runtime", ["pyximport", "inline", "codepy", "devito", "ffcx"])
def test_a_sample_of_lines(cluster, tools, runtime):
    """None of these runtimes can be entered again from a signal handler, so no handler compiles."""
    options = ["--own-lines", "--sample", 10, "--disturbances", "error", "handler-raises"]
    env = {"RUNTIME": runtime, "JITONCE_MAX_WAIT": "20s"}
    process = cluster.start(python(runtime), WORKLOADS / "injection/inject.py", "builders", *options, env=env)
    report = json.loads(process.wait(timeout=3600).stdout.splitlines()[-1])
    # Cython itself takes any OSError in a translation, a handler's too, for a compile error, and drops the cause.
    problems = [text for text in report["problems"] if not re.match(AS_CYTHON_DOES, text, re.DOTALL)]
    assert problems == [], problems
    assert report["reached"] >= 0.8 * report["trials"] > 0
