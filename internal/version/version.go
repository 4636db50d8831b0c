// Package version holds the one version number.
package version

import (
	_ "embed"
	"strings"
)

//go:embed VERSION
var file string

// Number is the release, as in 0.1.0.
func Number() string { return strings.TrimSpace(file) }
