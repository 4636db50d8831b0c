package memory

import (
	"testing"

	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/backendtest"
)

func TestConformance(t *testing.T) {
	backendtest.Run(t, func(*testing.T) (backend.Backend, backend.Backend) {
		disk := NewDisk()
		return disk.At("/store"), disk.At("/store")
	})
}
