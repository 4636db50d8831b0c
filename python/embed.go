// Package python holds the hooks for the binary to install. It stands here only because an embed
// directive cannot reach out of its directory, and is no API.
package python

import "embed"

// Hooks has sitecustomize.py and the package jitonce/hooks. The patterns name files, which keeps __pycache__ out.
//
//go:embed sitecustomize.py jitonce/hooks/*.py jitonce/hooks/*/*.py jitonce/hooks/*/*/*.py
var Hooks embed.FS
