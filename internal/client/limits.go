package client

import "golang.org/x/sys/unix"

// An agent serves other runs than the one that started it, so that one's limits must not bind them. A soft limit is
// raised for the agent. A hard one cannot be, so runs whose hard limits differ get different agents.
var limitedResources = [...]int{
	unix.RLIMIT_AS, unix.RLIMIT_CPU, unix.RLIMIT_DATA, unix.RLIMIT_FSIZE, unix.RLIMIT_NOFILE, unix.RLIMIT_NPROC,
}

// agentLimits are what an agent that this process starts is bound by.
type agentLimits struct {
	resources [len(limitedResources)]unix.Rlimit
	priority  int // the nice value, which cannot be lowered again either
}

func currentLimits() (limits agentLimits) {
	for i, resource := range limitedResources {
		limit := unix.Rlimit{Max: unix.RLIM_INFINITY}
		_ = unix.Getrlimit(resource, &limit)
		limits.resources[i] = unix.Rlimit{Cur: limit.Max, Max: limit.Max}
	}
	limits.priority, _ = unix.Getpriority(unix.PRIO_PROCESS, 0)
	return limits
}
