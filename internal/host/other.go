package host

import "os"

// LabelsOf describes another process of this node, by the environment that it started with.
func LabelsOf(pid int) Labels {
	labels := readLabels(EnvironmentOf(pid), func(func(string, environment) bool) {})
	labels.Node, _ = os.Hostname()
	return labels
}
