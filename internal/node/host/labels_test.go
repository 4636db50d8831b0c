package host

import (
	"strings"
	"testing"
)

func variables(text string) environment {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

// parents takes ancestors as "NAME VARIABLE=VALUE...", nearest first.
func parents(lines ...string) ancestry {
	return func(yield func(string, environment) bool) {
		for _, line := range lines {
			if name, rest, _ := strings.Cut(line, " "); !yield(name, variables(rest)) {
				return
			}
		}
	}
}

func TestLabels(t *testing.T) {
	const batch, mpi = "SLURM_JOB_ID=7 SLURM_PROCID=0", "OMPI_COMM_WORLD_RANK=3 PMIX_RANK=3 PMIX_NAMESPACE=ns"
	for _, c := range []struct {
		env       string
		ancestors []string
		want      string // launcher, job, step, task and rank
	}{
		{"", nil, "////"},
		{"RANK=3 JOB_ID=9", nil, "////"},
		{"SLURM_JOB_ID=7 SLURM_STEP_ID=2 SLURM_PROCID=5 PMI_RANK=5", nil, "slurm/7/2//5"},
		{"SLURM_JOB_ID=9 SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=2 SLURM_PROCID=0", nil, "slurm/7//2/0"},
		{mpi, nil, "openmpi/ns///3"},
		{"PMI_RANK=3 MPI_LOCALRANKID=1", nil, "hydra////3"},
		{"PMI_ID=3 MPI_LOCALRANKID=1", nil, "hydra////3"},
		{"MV2_COMM_WORLD_RANK=3 MPIRUN_ID=8 PMI_RANK=3", nil, "mvapich/8///3"},
		{"PALS_RANKID=3 PALS_APID=ap PBS_JOBID=7.server", nil, "pals/7.server///3"},
		{"PMIX_RANK=3 PMIX_NAMESPACE=ns", nil, "pmix/ns///3"},
		{"JSM_NAMESPACE_RANK=3 LSB_JOBID=7 LSB_JOBINDEX=0", nil, "lsf/7///3"},
		{"LSB_JOBID=7 LSB_JOBINDEX=4", nil, "lsf/7//4/"},
		{"PBS_JOBID=7[4] PBS_ARRAY_ID=7[] PBS_ARRAY_INDEX=4", nil, "pbs/7[]//4/"},
		{"JOB_ID=7 SGE_TASK_ID=undefined", nil, "sge/7///"},
		{"JOB_ID=7 SGE_TASK_ID=4", nil, "sge/7//4/"},
		{"FLUX_JOB_ID=ƒ2 FLUX_TASK_RANK=3", nil, "flux/ƒ2///3"},
		{"RANK=3 TORCHELASTIC_RUN_ID=none", nil, "torchrun////3"},
		{"JOB_COMPLETION_INDEX=3", nil, "kubernetes////3"},

		{batch + " " + mpi, []string{"orterun " + batch}, "openmpi/7///3"},
		{batch + " RANK=3 TORCHELASTIC_RUN_ID=x", []string{"python " + batch, "slurmstepd"}, "torchrun/7///3"},
		{batch + " FLUX_JOB_ID=f FLUX_TASK_RANK=3", []string{"flux-shell " + batch}, "flux/f///3"},
		{mpi + " SLURM_JOB_ID=8 SLURM_PROCID=1", []string{"sh " + mpi + " SLURM_PROCID=1", "slurmstepd"}, "slurm/8///1"},
		{"FLUX_JOB_ID=f FLUX_TASK_RANK=3 " + batch, []string{"slurmstepd"}, "slurm/7///0"},
	} {
		l := readLabels(variables(c.env), parents(c.ancestors...))
		if got := strings.Join([]string{l.Launcher, l.Job, l.Step, l.Task, l.Rank}, "/"); got != c.want {
			t.Errorf("%s: got %s, want %s", c.env, got, c.want)
		}
	}
}
