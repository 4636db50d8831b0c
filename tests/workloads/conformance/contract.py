"""What every program in this folder does.

With the argument `broken`, it first asks for a kernel that cannot compile, and says "refused" on stderr.
Then it compiles a kernel, runs bin/compiling from inside each real compile, and prints a result.
"""

import subprocess
import sys
from pathlib import Path

BIN = Path(__file__).parent / "bin"


def compiling(name):
    subprocess.run([BIN / "compiling", name], check=True)


def main(*, broken, error, working):
    if sys.argv[1:] == ["broken"]:
        try:
            broken()
        except error:
            print("refused", file=sys.stderr, flush=True)
    print(working())
