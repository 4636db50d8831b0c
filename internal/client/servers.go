package client

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jitonce/jitonce/internal/config"
)

// serverVariables returns the variables that say how to reach remote stores: credentials, endpoints, proxies and
// certificate authorities. The libraries read those from their own process, so an agent is started with them,
// and serves only programs that have the same. With no remote store it is nil.
func serverVariables(settings config.Settings) (pairs []string) {
	if !settings.HasRemoteStore() {
		return nil
	}
	pairs = []string{}
	others := []string{"HOME", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") || slices.Contains(others, strings.ToUpper(name)) {
			pairs = append(pairs, pair)
		}
	}
	slices.Sort(pairs)
	return pairs
}

// forAgent returns an agent's variables. With a remote store it gets nearly all of the program's, since a profile's
// credential_process may need any. The names of files become absolute, since it has another working directory.
func forAgent(serverVariables []string) (pairs []string) {
	if serverVariables == nil {
		return nil
	}
	// These would hook that process, or tune the agent. The hooks on PYTHONPATH do nothing without jitonce's variables.
	harmful := []string{"LD_PRELOAD", "GOMAXPROCS", "GOGC", "GOMEMLIMIT", "GODEBUG"}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		namesFile := strings.HasSuffix(name, "_FILE") || name == "AWS_CA_BUNDLE" || name == "SSL_CERT_DIR"
		if value != "" && namesFile && slices.Contains(serverVariables, pair) {
			value, _ = filepath.Abs(value)
		}
		if !strings.HasPrefix(name, config.Prefix) && !slices.Contains(harmful, name) {
			pairs = append(pairs, name+"="+value)
		}
	}
	return pairs
}
