import environments
import pytest

PROGRAM = """if True:
    import os
    from cupy.cuda import compiler
    compiler._get_arch_for_options_for_nvrtc = compiler._get_arch_for_options_for_nvrtc.__wrapped__  # it asks the GPU
    source = '#include <outer.h>\\nextern "C" __global__ void kernel(int *x) { *x = ANSWER; }'
    compiler._compile_module_with_cache(source, (f"-I{os.getcwd()}/include",), arch="80", to_ltoir=True)
"""


@pytest.mark.long
def test_each_version_of_a_header_has_its_entry(cluster):
    headers = cluster.work / "include"
    headers.mkdir()
    (headers / "outer.h").write_text('#include "inner.h"\n')
    for answer, entries in [(1, 1), (2, 2), (1, 2)]:
        (headers / "inner.h").write_text(f"#define ANSWER {answer}\n")
        cluster.run(environments.python("cuda"), "-c", PROGRAM)
        assert len(cluster.entry_files()) == entries
    assert not (cluster.home / ".cupy").exists()
