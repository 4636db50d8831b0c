#!/bin/bash
#SBATCH --array=0-3
#SBATCH --time=5
#SBATCH --output=orbit-%a.out

# The first task to need the kernel compiles it. The others wait for that one, whichever node they are on.
jitonce run python orbit.py "$SLURM_ARRAY_TASK_ID"
