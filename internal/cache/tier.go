package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jitonce/jitonce/internal/node/host"
)

const (
	maxTierBytes = 2 << 30
	// No job waits this long for a lease or a temporary file on its own node.
	leftoverAge = 24 * time.Hour
)

// limitOfTier is the most that the node tier may hold.
func (c *Cache) limitOfTier(maxStoreSize int64) int64 {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.tierCap == 0 {
		c.tierCap = maxTierBytes
		if filesystem, err := host.FilesystemOf(c.scratch); err == nil && filesystem.Total > 0 {
			c.tierCap = min(c.tierCap, filesystem.Total/10)
		}
	}
	return min(c.tierCap, maxStoreSize)
}

// tierHasGrown trims the node tier each time it has gained a tenth of its cap.
func (c *Cache) tierHasGrown(size, maxStoreSize int64) {
	limit := c.limitOfTier(maxStoreSize)
	c.mutex.Lock()
	c.tierLimit = limit
	c.tierGrew += size
	due := c.tierGrew > max(c.tierLimit/10, 16<<20)
	c.mutex.Unlock()
	if due {
		go c.trimTier()
	}
}

// trimTier deletes the oldest copies until the node tier is under its cap, if it has grown since the last trim.
func (c *Cache) trimTier() {
	c.mutex.Lock()
	grew, limit := c.tierGrew, c.tierLimit
	c.tierGrew = 0
	c.mutex.Unlock()
	if grew == 0 {
		return
	}
	type copied struct {
		path string
		size int64
		used time.Time
	}
	var copies []copied
	var total int64
	_ = filepath.Walk(c.tierRoot(), func(path string, info fs.FileInfo, err error) error {
		switch {
		case err != nil:
		case strings.HasSuffix(path, ".entry") || strings.HasSuffix(path, ".pack"):
			copies = append(copies, copied{path, info.Size(), lastUse(info)})
			total += info.Size()
		case time.Since(info.ModTime()) > leftoverAge && filepath.Base(filepath.Dir(path)) != "marks":
			_ = os.Remove(path) // a directory goes only if it is empty
		}
		return nil
	})
	slices.SortFunc(copies, func(a, b copied) int { return a.used.Compare(b.used) })
	for _, oldest := range copies {
		if total > limit && os.Remove(oldest.path) == nil {
			total -= oldest.size
		}
	}
}

// lastUse takes the access time where the node keeps one. A wrong guess costs only a read from the store.
func lastUse(info fs.FileInfo) time.Time {
	if read := time.Unix(info.Sys().(*syscall.Stat_t).Atim.Unix()); read.After(info.ModTime()) {
		return read
	}
	return info.ModTime()
}
