package bohrium

import (
	"strings"
	"testing"
)

const bohriumConfig = "[cuda]\ncompiler_cmd = nvcc\n[openmp]\n# compiler_cmd = old\ncompiler_cmd = \"gcc -std=c99 {IN} -o {OUT}\"\n"

func TestBohriumsCompilerIsWrappedOnce(t *testing.T) {
	environment := map[string]string{}
	for range 2 {
		environment, _ = variablesFor(func(name string) string { return environment[name] }, bohriumConfig, "/jitonce", "/tmp")
		if got := environment[commandVariable]; got != "/jitonce cc gcc -std=c99 {IN} -o {OUT}" {
			t.Fatal(got)
		}
	}
}

func FuzzIniValue(f *testing.F) {
	f.Add(bohriumConfig)
	f.Fuzz(func(t *testing.T, text string) {
		if value := iniValue(text, "openmp", "compiler_cmd"); !strings.Contains(text, value) || strings.Contains(value, "\n") {
			t.Fatalf("%q", value)
		}
	})
}
