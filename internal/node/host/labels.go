package host

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// Labels say where in a cluster a process runs. They are for people, and for mode rank0; any may be empty.
type Labels struct {
	Launcher string `json:"launcher,omitempty"`
	Job      string `json:"job,omitempty"` // one for all the tasks of an array
	Step     string `json:"step,omitempty"`
	Task     string `json:"task,omitempty"` // the index in an array
	Rank     string `json:"rank,omitempty"`
	Node     string `json:"node,omitempty"`
	// Command is what was run, without its arguments: see CommandName.
	Command string `json:"command,omitempty"`
	// Session ties together the jobs that one Python process started. It is empty where it is the job.
	Session string `json:"session,omitempty"`
}

// A launcher starts the ranks of a parallel program. Each slice of variables is in order of preference.
type launcher struct {
	name    string
	needs   string // a variable that tells it from launchers that share its rank variable
	rank    []string
	job     []string
	daemons []string // the processes that start its ranks
}

// launchers come in the order in which they usually nest, innermost first.
func launchers() []launcher {
	return []launcher{
		{name: "torchrun", needs: "TORCHELASTIC_RUN_ID", rank: []string{"RANK"}, job: []string{"TORCHELASTIC_RUN_ID"}},
		{name: "openmpi", rank: []string{"OMPI_COMM_WORLD_RANK"}, job: []string{"PMIX_NAMESPACE"},
			daemons: []string{"orted", "orterun", "prted", "prterun"}},
		{name: "mvapich", rank: []string{"MV2_COMM_WORLD_RANK"}, job: []string{"MPIRUN_ID"}, daemons: []string{"mpispawn"}},
		{name: "pals", rank: []string{"PALS_RANKID"}, job: []string{"PALS_APID"}, daemons: []string{"palsd"}},
		{name: "hydra", needs: "MPI_LOCALRANKID", rank: []string{"PMI_RANK", "PMI_ID"},
			daemons: []string{"hydra_pmi_proxy", "pmi_proxy"}},
		{name: "flux", rank: []string{"FLUX_TASK_RANK"}, daemons: []string{"flux-shell"}},
		{name: "lsf", rank: []string{"JSM_NAMESPACE_RANK"}, daemons: []string{"jsmd"}},
		{name: "slurm", rank: []string{"SLURM_PROCID"}, daemons: []string{"slurmstepd"}},
		{name: "pmix", rank: []string{"PMIX_RANK"}, job: []string{"PMIX_NAMESPACE"}},
		{name: "pmi", rank: []string{"PMI_RANK", "PMI_ID"}},
		{name: "kubernetes", rank: []string{"JOB_COMPLETION_INDEX"}},
	}
}

// A scheduler runs jobs, and may divide them into steps and an array's tasks. Its fields are like a launcher's.
type scheduler struct {
	name, needs     string
	job, step, task []string
}

func schedulers() []scheduler {
	return []scheduler{
		{name: "flux", job: []string{"FLUX_JOB_ID"}},
		{name: "slurm", job: []string{"SLURM_ARRAY_JOB_ID", "SLURM_JOB_ID"},
			step: []string{"SLURM_STEP_ID"}, task: []string{"SLURM_ARRAY_TASK_ID"}},
		{name: "lsf", job: []string{"LSB_JOBID"}, task: []string{"LSB_JOBINDEX"}},
		{name: "pbs", job: []string{"PBS_ARRAY_ID", "PBS_JOBID"}, task: []string{"PBS_ARRAY_INDEX", "PBS_ARRAYID"}},
		{name: "sge", needs: "SGE_TASK_ID", job: []string{"JOB_ID"}, task: []string{"SGE_TASK_ID"}},
	}
}

// CurrentLabels describes this process. Outside any scheduler or launcher, the job is called fallbackJob.
func CurrentLabels(fallbackJob string) Labels {
	labels := readLabels(os.Getenv, ancestors)
	labels.Job = cmp.Or(labels.Job, fallbackJob)
	labels.Node, _ = os.Hostname()
	return labels
}

var stepVariables = []string{
	"SLURM_JOB_ID", "SLURM_STEP_ID", "FLUX_JOB_ID_PATH", "FLUX_JOB_ID", "LSB_JOBID", "LSB_JOBINDEX", "PBS_JOBID",
	"JOB_ID", "SGE_TASK_ID", "PALS_APID",
}

// StepScope differs between any two sets of processes that a scheduler could kill apart.
// Two such sets must not share an agent, since it would die with the one that started it.
func StepScope() string {
	var scope []string
	for _, variable := range stepVariables {
		scope = append(scope, os.Getenv(variable))
	}
	return strings.Join(scope, "\x00")
}

// IsLaunchers reports whether a variable may tell a library, such as MPI, that its process is one of a job's ranks.
func IsLaunchers(variable string) bool {
	prefixes := []string{
		"SLURM_", "OMPI_", "ORTE_", "PRTE_", "PMIX_", "PMI_", "HYDRA_", "HYDI_", "MPI_LOCAL", "MV2_COMM_", "MPIRUN_", "PALS_", "ALPS_",
		"FLUX_", "JSM_", "TORCHELASTIC_",
	}
	names := []string{"RANK", "LOCAL_RANK", "GROUP_RANK", "ROLE_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", "JOB_COMPLETION_INDEX"}
	return slices.Contains(names, variable) || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

// An environment is a getenv.
type environment func(variable string) string

// first returns the first value that is set. SGE and torchrun write a word where they have none.
func (e environment) first(variables []string) string {
	for _, variable := range variables {
		if value := e(variable); value != "" && value != "undefined" && value != "none" {
			return value
		}
	}
	return ""
}

func readLabels(env environment, ancestors ancestry) (labels Labels) {
	present := slices.DeleteFunc(launchers(), func(l launcher) bool {
		return env.first(l.rank) == "" || (l.needs != "" && env(l.needs) == "")
	})
	if len(present) > 0 {
		inner := innermost(present, env, ancestors)
		labels = Labels{Launcher: inner.name, Rank: env.first(inner.rank), Job: env.first(inner.job)}
	}
	for _, s := range schedulers() {
		if job := env.first(s.job); job != "" && (s.needs == "" || env(s.needs) != "") {
			labels.Job, labels.Step, labels.Task = job, env.first(s.step), env.first(s.task)
			if s.name == "lsf" && labels.Task == "0" { // LSF's word for "not an array"
				labels.Task = ""
			}
			// A rank from Slurm shows that Slurm is the innermost scheduler, even if an outer one's variables came first.
			if labels.Launcher = cmp.Or(labels.Launcher, s.name); labels.Launcher == s.name || labels.Launcher != "slurm" {
				break
			}
		}
	}
	return labels
}

// innermost finds the launcher nearest to this process. The variables of outer launchers are inherited, so it looks
// for the nearest ancestor that is a launcher's daemon, or that has another rank than this process.
func innermost(present []launcher, env environment, ancestors ancestry) launcher {
	if !slices.ContainsFunc(present, func(l launcher) bool { return env.first(l.rank) != env.first(present[0].rank) }) {
		return present[0]
	}
	for name, theirs := range ancestors {
		if i := slices.IndexFunc(present, func(l launcher) bool { return slices.Contains(l.daemons, name) }); i >= 0 {
			return present[i]
		}
		if i := slices.IndexFunc(present, func(l launcher) bool { return theirs.first(l.rank) != env.first(l.rank) }); i >= 0 {
			return present[i]
		}
	}
	return present[0]
}
