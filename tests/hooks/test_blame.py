"""A failed load revokes the entry for every node only if the entry is at fault."""

import json
import sys

import environments
from harness import WORKLOADS

# For each error, stores a kernel and then fails to load it. Prints what a third request for it finds.
FAILING_LOADS = """
import errno, json, sys
from _jitonce import barrier, client

class OutOfMemoryError(RuntimeError):
    pass

def outcome(error, times):
    def fail(entry):
        if next(failures, None) is not None:
            raise eval(error)
        return entry
    def ask(call, load, built):
        return client.once(client.Key("t", "k", {"error": error}), load=load, build=lambda: call(built), dump=bytes)
    failures, kernel = iter(range(times)), barrier.guard(error, lambda *args: args[-1], ask)
    kernel(bytes, b"old")
    assert kernel(fail, b"new") == (b"new" if times > 1 else b"old")
    return kernel(bytes, b"lost").decode()

print(json.dumps({error: outcome(error, int(sys.argv[1])) for error in sys.argv[2:]}))
"""
LOCAL = [
    "MemoryError()",
    "RecursionError()",
    "OSError(errno.ENOSPC, 'No space left on device')",
    "OSError(errno.EMFILE, 'Too many open files')",
    "OSError('libk.so: failed to map segment from shared object')",
    "OutOfMemoryError('tried to allocate 2 GiB')",
    "RuntimeError('RESOURCE_EXHAUSTED: Failed to load in-memory CUBIN')",
    "RuntimeError('CUDA_ERROR_OUT_OF_MEMORY')",
    "RuntimeError('CUDA_ERROR_ILLEGAL_ADDRESS: an illegal memory access was encountered')",
    "RuntimeError('clBuildProgram failed: OUT_OF_HOST_MEMORY')",
]
OF_THE_ENTRY = [
    "ValueError('bad marshal data')",
    "OSError('libk.so: invalid ELF header')",
    "RuntimeError('CUDA_ERROR_INVALID_IMAGE: device kernel image is invalid')",
]


def outcomes(cluster, times, errors):
    process = cluster.run(sys.executable, "-c", FAILING_LOADS, times, *errors)
    assert process.stderr == ""
    return json.loads(process.stdout)


def test_only_an_entry_that_is_at_fault_is_replaced(cluster):
    expected = {**dict.fromkeys(LOCAL, "old"), **dict.fromkeys(OF_THE_ENTRY, "new")}
    assert outcomes(cluster, 2, expected) == expected


def test_an_entry_that_loads_at_the_second_try_is_kept(cluster):
    assert outcomes(cluster, 1, OF_THE_ENTRY) == dict.fromkeys(OF_THE_ENTRY, "old")


def test_a_change_in_how_a_runtime_loads_costs_one_warning_and_no_entry(cluster, numba_python):
    program = [numba_python, WORKLOADS / "conformance" / "with_numba.py"]
    changed = f"""if True:
        import runpy, sys
        from numba.core import codegen
        del codegen.CodeLibrary._set_compiled_object
        sys.path.insert(0, {str(program[1].parent)!r})
        runpy.run_path({str(program[1])!r}, run_name="__main__")
    """
    cluster.run(*program)
    entries = cluster.entry_files()
    process = cluster.run(numba_python, "-c", changed)
    assert (process.stdout, ["cannot hook Numba" in line for line in process.warnings]) == ("13\n", [True])
    assert cluster.entry_files() == entries
    assert [event for event in cluster.events() if event["kind"] == "set-aside"] == []


def test_a_jax_whose_internals_have_moved_costs_one_warning_and_uses_no_cache(cluster):
    program = """if True:
        import jax
        del jax.version.__version__
        print(jax.jit(lambda x: x + 1)(1), jax.jit(lambda x: x * 3)(2))
    """
    own_cache = cluster.home / "jax"
    env = {"JAX_COMPILATION_CACHE_DIR": own_cache, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0}
    process = cluster.run(environments.python("ml"), "-c", program, env=env)
    assert (process.stdout, ["cannot hook JAX" in line for line in process.stderr.splitlines()]) == ("2 6\n", [True])
    assert (cluster.entry_files(), own_cache.exists()) == ([], False)


def test_an_error_of_the_programs_inside_a_compile_function_revokes_nothing(cluster):
    program = [environments.python("ml"), WORKLOADS / "conformance" / "with_triton.py"]
    with_listener = f"""if True:
        import runpy, sys, triton
        def listener(**_):
            raise LookupError("the program's own")
        triton.knobs.compilation.listener = listener
        sys.path.insert(0, {str(program[1].parent)!r})
        runpy.run_path({str(program[1])!r}, run_name="__main__")
    """
    cluster.run(*program)
    process = cluster.run(program[0], "-c", with_listener, status=1)
    assert (process.stderr.splitlines()[-1], process.warnings) == ("LookupError: the program's own", [])
    assert [event for event in cluster.events() if event["kind"] == "set-aside"] == []


def test_a_failed_import_inside_a_hooked_call_is_the_programs(cluster):
    """The hooks watch the import of Numba, so their frames are in this error's traceback."""
    (cluster.work / "numba.py").write_text("raise ImportError('a broken installation')")
    program = """if True:
        from _jitonce import barrier
        def compile():
            print("called")
            import numba
        barrier.guard("t", compile, lambda call: call())()
    """
    process = cluster.run(sys.executable, "-c", program, status=1)
    assert (process.stdout, process.warnings) == ("called\n", [])


def test_an_error_in_a_deferred_step_does_not_hide_the_programs(cluster):
    program = """if True:
        from _jitonce import barrier
        def hook(call):
            call.defer(lambda: 1 / 0)
            return call()
        barrier.guard("t", lambda: exit(print("called") or 3), hook)()
    """
    process = cluster.run(sys.executable, "-c", program, status=3)
    assert (process.stdout, len(process.warnings)) == ("called\n", 1)
