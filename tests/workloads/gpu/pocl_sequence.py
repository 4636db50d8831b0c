"""Makes the calls on its cache that PoCL makes for one kernel, and prints what it had to compile. usage: SEQUENCE

No package here has a PoCL that makes these calls, so they are replayed from its source.
"""

import ctypes
import os
import sys
import time

# Each step looks for some files, and compiles the first if it finds none.
SEQUENCES = {
    # 1.8 to 4.0: pocl_llvm_generate_workgroup_function, then load_or_generate_kernel.
    "cuda": [["k/0-0-0/parallel.bc", "k/0-0-0/k.so"], ["k/0-0-0/parallel.bc.ptx"]],
    # After 7.1: probe_shared_library, then llvm_codegen.
    "cpu": [["k/0-0-0/k.so", "k/0-0-0/k.so.o", "k/0-0-0/k.so"]],
}

getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
program = f"{getenv(b'POCL_CACHE_DIR').decode()}/AB/{'C' * 37}"
os.makedirs(f"{program}/k/0-0-0")
open(f"{program}/program.bc", "w").close()

for names in SEQUENCES[sys.argv[1]]:
    if not any(os.access(f"{program}/{name}", os.R_OK) for name in names):
        began = time.process_time()
        while time.process_time() < began + 0.2:
            pass
        with open(f"{program}/{names[0]}.temp", "w") as file:
            file.write(names[0])
        os.rename(file.name, f"{program}/{names[0]}")
        print(os.path.basename(names[0]))
    with open(f"{program}/{names[0]}") as file:
        assert file.read() == names[0]
