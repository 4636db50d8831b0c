package setup

import (
	"strings"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/ui"
)

// describeRemote gives the URL's scheme as the filesystem. A store that is not there yet is no error.
func describeRemote(s *store.Store) (Directory, error) {
	scheme, _, _ := strings.Cut(s.Location(), ":")
	_, err := s.Marks(false)
	return Directory{Path: s.Location(), Exists: err == nil, Filesystem: scheme, Shared: true}, unlessMissing(err)
}

// checkRemoteStore tries a write and takes it back, since nothing else shows what a server allows and honours.
func (r *Report) checkRemoteStore(s *store.Store, settings config.Settings) {
	var err error
	if r.Store, err = describeRemote(s); err != nil {
		r.add(Problem, "correct that, or JITONCE_STORE", "the store cannot be used: %v", backend.Cause(err))
		return
	}
	if settings.Mode == config.ReadOnly {
		return
	}
	exclusive, err := s.TryClaims()
	if r.Store.Writable = err == nil; err != nil {
		r.add(Problem, "correct that, or set JITONCE_MODE=readonly",
			"the store is not writable, so each node compiles for itself: %v", backend.Cause(err))
	} else if !exclusive {
		r.add(Note, "to compile once, use a server that honours If-None-Match, or run `jitonce warm` before the job",
			"the server ignores conditional writes, so a kernel may be compiled once on each node")
	}

	limits := s.Limits()
	if limits.Capacity > 0 {
		r.Store.FreeBytes = max(limits.Capacity-limits.Used, 0)
	}
	const shrink = "set JITONCE_MAX_SIZE to half of the server's maxmemory or less"
	switch {
	case limits.Hidden:
		r.add(Note, "allow INFO to this user", "the server does not tell whether it is full, or evicts")
	case limits.Evicts:
		r.add(Note, shrink+", and keep other data off it",
			"the server evicts when its %s are used, so an evicted kernel may be compiled again on each node", ui.Size(limits.Capacity))
	case limits.Capacity > 0 && r.Store.FreeBytes < limits.Capacity/50:
		r.add(Problem, shrink+", and run `jitonce gc`", "the server's memory is full, so each node compiles new kernels for itself")
	case limits.Capacity > 0 && limits.Capacity < settings.MaxSize:
		r.add(Note, shrink, "the server holds %s, so it will be full before the store reaches its %s",
			ui.Size(limits.Capacity), ui.Size(settings.MaxSize))
	}
	if limits.LargestFile > 0 && limits.LargestFile < entry.MaxBody {
		r.add(Note, "if kernels are that large, raise the server's proto-max-bulk-len",
			"the server takes no entry above %s, so a larger one is compiled once on each node", ui.Size(limits.LargestFile))
	}
}
