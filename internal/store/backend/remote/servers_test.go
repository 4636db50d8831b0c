//go:build servers

// The tests in tests/remote start real servers, and run this file on each.
package remote_test

import (
	"crypto/rand"
	"os"
	"strconv"
	"testing"

	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/store/backend/backendtest"
	"github.com/jitonce/jitonce/internal/store/backend/s3"
	"github.com/jitonce/jitonce/internal/store/backend/valkey"
	"github.com/jitonce/jitonce/internal/store/storeurl"
)

func TestConformance(t *testing.T) {
	database := 200 // the other tests count up from 0
	backendtest.Run(t, func(t *testing.T) (backend.Backend, backend.Backend) {
		u, err := storeurl.Parse(os.Getenv("JITONCE_STORE"))
		if err != nil {
			t.Fatal(err)
		}
		if u.Scheme == "s3" {
			u.Path += "/" + rand.Text()
			return s3.New(u), s3.New(u)
		}
		u.Path, database = strconv.Itoa(database), database+1
		return valkey.New(u, backend.Private), valkey.New(u, backend.Private)
	})
}
