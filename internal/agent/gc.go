package agent

import (
	"github.com/jitonce/jitonce/internal/cache"
	"github.com/jitonce/jitonce/internal/manage/gc"
)

func init() {
	onGrowth = append(onGrowth, func(growth cache.Growth) {
		// No program is there to be told of a failure. `jitonce gc` would meet the same one, and explain it.
		_ = gc.AfterGrowth(growth.Scratch, growth.Store, growth.Added, growth.MaxSize)
	})
}
