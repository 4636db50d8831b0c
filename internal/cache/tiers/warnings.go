package tiers

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/guard"
)

// WarnOf tells the user what the failure to do something at a tier costs, and what to do about it.
// Each kind of trouble at each place is a cause of its own, so that the first warning hides no other.
func (v *View) WarnOf(tier *Tier, verb string, err error) {
	kind := kindOf(err)
	if tier.shared == nil {
		v.options.Warn("node tier "+kind, fmt.Sprintf(
			"cannot %s the node tier in %s (%v); set JITONCE_LOCAL to a directory with room", verb, v.node.scratch, err))
		return
	}
	err = backend.Cause(err)
	next := ". Run `jitonce doctor`, or set JITONCE_STORE"
	switch {
	case errors.Is(err, store.ErrUntrusted): // the error names the cure
		next = ""
	case errors.Is(err, guard.ErrHung):
		next = " until it answers"
	case tier.name != "store":
		next = ". Check JITONCE_READ_STORES"
	}
	v.options.Warn(tier.Location()+" "+kind, fmt.Sprintf(
		"cannot %s the %s %s (%v), so some kernels are compiled again%s", verb, tier.name, tier.Location(), err, next))
}

// kindOf sorts errors by their cure. One fault shows in reads and writes alike, so the operation does not count.
func kindOf(err error) string {
	switch {
	case errors.Is(err, guard.ErrHung):
		return "hung"
	case errors.Is(err, store.ErrUntrusted):
		return "untrusted"
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return "full"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return "forbidden"
	case errors.Is(err, entry.ErrDamaged), errors.Is(err, entry.ErrNewer):
		return "unreadable"
	}
	return "failing"
}
