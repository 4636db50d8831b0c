"""short_tasks.py COUNT COMMAND...: runs the tasks of a job array one after another, and ends each as Slurm does.

When a task's program has exited, whatever it leaves running gets SIGKILL. Those processes are this one's children,
since it adopts its descendants' orphans. `{}` in the command stands for the task's number.
"""

import ctypes
import os
import signal
import subprocess
import sys
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36

ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
killed = 0
for task in map(str, range(int(sys.argv[1]))):
    variables = {**os.environ, "SLURM_JOB_ID": task, "SLURM_ARRAY_JOB_ID": "7"}
    subprocess.run([word.replace("{}", task) for word in sys.argv[2:]], env=variables, check=True)
    for orphan in map(int, Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()):
        os.kill(orphan, signal.SIGKILL)
        killed += os.waitpid(orphan, 0)[1] == signal.SIGKILL
print(killed)
