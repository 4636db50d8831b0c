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
// and serves only programs that have the same. With no remote store there are none.
func serverVariables(settings config.Settings) (pairs []string) {
	if !settings.HasRemoteStore() {
		return nil
	}
	others := []string{"HOME", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") || slices.Contains(others, strings.ToUpper(name)) {
			pairs = append(pairs, pair)
		}
	}
	slices.Sort(pairs)
	return pairs
}

// forAgent makes the names of files absolute, since an agent has another working directory.
// It adds PATH, on which a profile's credential_process is found.
func forAgent(serverVariables []string) (pairs []string) {
	for _, pair := range serverVariables {
		name, value, _ := strings.Cut(pair, "=")
		if value != "" && (strings.HasSuffix(name, "_FILE") || name == "AWS_CA_BUNDLE" || name == "SSL_CERT_DIR") {
			value, _ = filepath.Abs(value)
		}
		pairs = append(pairs, name+"="+value)
	}
	if pairs != nil {
		pairs = append(pairs, "PATH="+os.Getenv("PATH"))
	}
	return pairs
}
