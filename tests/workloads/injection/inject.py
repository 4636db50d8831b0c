"""inject.py ADAPTER: disturbs an adapter at each line of hook code in turn, and prints what went wrong as JSON.

The module with_ADAPTER has:

    SCENARIOS   functions that compile a kernel which depends on their argument, and assert its result
    other(n)    the same for a second kernel, which a signal handler calls
    compiles    a list, to which the runtime's own compiler adds an item each time that it runs
    warm_up()   optional: what each process would otherwise repeat

A rehearsal of each scenario finds the lines that it reaches, cold and warm. For each line, a forked victim then runs
the scenario and is disturbed there. While the victim still lives, a peer on another node asks for the same kernel. It
would wait for a lease that the victim left held, and it would load anything unsound that the victim stored.
"""

import argparse
import contextlib
import importlib
import itertools
import json
import os
import random
import signal
import sys
import tempfile
import traceback

import _jitonce

HOOKS = os.path.dirname(_jitonce.__file__) + os.sep
# These are the barrier. Nothing stands behind it to catch its own errors, but signals can still interrupt it.
BARRIER = ("__init__.py", "barrier.py", "importing.py")
# Every adapter runs these in the same way.
COMMON = ("barrier.py", "client/channels.py", "client/tickets.py", "client/wire.py")
DISTURBANCES = ("error", "handler-raises", "handler-compiles")
SECONDS_FOR_A_CHILD = 240


class Bug(Exception):
    """Stands for an error in a hook."""


class Deadline(TimeoutError):
    """The program's own. It is an OSError, since those are the likeliest to be swallowed."""


@contextlib.contextmanager
def tracing(on_line):
    def trace_lines(frame, event, _):
        if event == "line":
            on_line((frame.f_code.co_filename[len(HOOKS) :], frame.f_lineno))
        return trace_lines

    def trace_calls(frame, *_):
        # Python itself discards whatever a finaliser raises.
        is_hook = frame.f_code.co_filename.startswith(HOOKS) and frame.f_code.co_name != "__del__"
        return trace_lines if is_hook else None

    sys.settrace(trace_calls)
    try:
        yield
    finally:
        sys.settrace(None)


@contextlib.contextmanager
def child(work, node=""):
    """Yield the dictionary that `work` returns in a fork, with its warnings. The fork lives until the block ends."""
    answer, reply = os.pipe()
    with tempfile.TemporaryFile("w+") as stderr:
        pid = os.fork()
        if pid == 0:
            try:
                os.dup2(stderr.fileno(), 2)
                signal.alarm(SECONDS_FOR_A_CHILD)
                os.environ["JITONCE_LOCAL"] = _jitonce.environment["JITONCE_LOCAL"] = os.environ["JITONCE_LOCAL"] + node
                try:
                    outcome = work() or {}
                except BaseException:
                    outcome = {"problem": traceback.format_exc()[-1500:]}
                os.write(reply, json.dumps(outcome).encode() + b"\n")
                signal.pause()
            finally:
                os._exit(1)
        os.close(reply)
        try:
            with open(answer) as pipe:
                outcome = json.loads(pipe.readline() or '{"problem": "it crashed or hung"}')
            stderr.seek(0)
            yield {**outcome, "warnings": [line for line in stderr if line.startswith("jitonce:")]}
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


class Trials:
    def __init__(self, adapter, at_install):
        self.numbers = itertools.count(2)
        self.at_install = at_install
        self.withheld = dict(_jitonce._pending) if at_install else {}
        if at_install:
            _jitonce._pending.clear()
            # The warm-up then uses the runtime's own cache, of which the agent warns if it is in the run's directory.
            os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp()
        self.subject = importlib.import_module(f"with_{adapter}")
        getattr(self.subject, "warm_up", lambda: None)()

    def install(self):
        if self.withheld:
            _jitonce._pending.update(self.withheld)
            self.withheld = {}
            _jitonce.start()

    def run(self, scenario, n, on_line=None):
        """Run a scenario, with either its own hook code traced or the installation of the hooks."""
        self.subject.compiles.clear()
        with tracing(on_line) if on_line else contextlib.nullcontext():
            self.install()
            if not self.at_install:
                scenario(n)
        if self.at_install:
            scenario(n)
        return {"compiles": len(self.subject.compiles)}

    def rehearse(self, scenario, n):
        lines = set()
        return {**self.run(scenario, n, lines.add), "lines": sorted(lines)}

    def plan(self):
        """For each line, cold and warm, the first scenario that reaches it. A warm one comes with its number."""
        found = {}
        for scenario in self.subject.SCENARIOS[: 1 if self.at_install else None]:
            n = next(self.numbers)
            for state in ("cold",) if self.at_install else ("cold", "warm"):
                with child(lambda s=scenario, n=n: self.rehearse(s, n)) as outcome:
                    assert "problem" not in outcome and not outcome["warnings"], (scenario, outcome)
                    assert self.at_install or bool(outcome["compiles"]) == (state == "cold"), (scenario, state, outcome)
                for line in outcome["lines"]:
                    found.setdefault((state, *line), (scenario, n))
        return found

    def disturb(self, scenario, n, line, disturbance):
        reached, deadline, other = [], Deadline(), next(self.numbers)

        def handler(*_):
            if disturbance == "handler-raises":
                raise deadline
            self.subject.other(other)

        def on_line(here):
            if here == line and not reached:
                reached.append(here)
                sys.settrace(None)
                if disturbance == "error":
                    raise Bug
                signal.raise_signal(signal.SIGUSR1)

        signal.signal(signal.SIGUSR1, handler)
        try:
            self.run(scenario, n, on_line)
        except Exception as error:
            # A runtime may wrap an exception from inside its compiler, as it does without jitonce.
            if deadline not in causes(error):
                raise
        else:
            if deadline.__traceback__ and deadline.__traceback__.tb_frame.f_code.co_filename.startswith(HOOKS):
                raise AssertionError(f"swallowed in {deadline.__traceback__.tb_frame}")
        return {"reached": bool(reached), "other": other}

    def carry_on(self, scenario, n, line, disturbance):
        """The victim's whole life. A kernel that it compiles after the disturbance must be right too."""
        outcome = self.disturb(scenario, n, line, disturbance)
        if disturbance == "handler-raises":
            self.run(scenario, outcome["other"])
        return outcome

    def check(self, scenario, n, other, disturbance):
        compiles = self.run(scenario, n)
        if disturbance == "handler-compiles":
            self.subject.other(other)
        elif disturbance == "handler-raises":
            scenario(other)
        return compiles

    def problem_with(self, state, line, scenario, n, disturbance):
        """Whether the line was reached, and what went wrong, if anything."""
        n = next(self.numbers) if state == "cold" else n
        with child(lambda: self.carry_on(scenario, n, line, disturbance)) as victim:
            next(self.numbers)  # the victim has taken this one for its other kernel
            if "problem" in victim:
                return True, victim["problem"]
            if len(victim["warnings"]) > (disturbance == "error" or self.at_install):
                return True, f"it warned: {victim['warnings']}"
            with child(lambda: self.check(scenario, n, victim["other"], disturbance), node="-peer") as peer:
                if "problem" in peer or peer["warnings"]:
                    return True, f"the peer: {peer.get('problem') or peer['warnings']}"
                if state == "warm" and peer["compiles"]:
                    return True, "the entry was lost"
        return victim["reached"], ""


def causes(error):
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("adapter")
    parser.add_argument("--at-install", action="store_true", help="disturb the installation of the hooks instead")
    parser.add_argument("--disturbances", nargs="+", default=DISTURBANCES, choices=DISTURBANCES)
    parser.add_argument("--only", default="", help="only lines whose FILE:LINE starts with this")
    parser.add_argument("--own-lines", action="store_true", help="leave out the files that all adapters have in common")
    parser.add_argument("--sample", type=int, help="this many lines for each disturbance, instead of all")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    trials, report = Trials(options.adapter, options.at_install), {"trials": 0, "reached": 0, "problems": []}
    plan, chance = trials.plan(), random.Random(options.seed)
    for disturbance in options.disturbances:
        places = [place for place in sorted(plan) if f"{place[1]}:{place[2]}".startswith(options.only)]
        places = [place for place in places if disturbance != "error" or place[1] not in BARRIER]
        places = [place for place in places if not options.own_lines or place[1] not in COMMON]
        for state, *line in chance.sample(places, min(options.sample or len(places), len(places))):
            reached, problem = trials.problem_with(state, tuple(line), *plan[state, line[0], line[1]], disturbance)
            report["trials"] += 1
            report["reached"] += reached
            if problem:
                report["problems"].append(f"{disturbance}, {state}, {line[0]}:{line[1]}: {problem}")
                print(report["problems"][-1], file=sys.stderr, flush=True)
    print(json.dumps(report))


if __name__ == "__main__":
    main()
