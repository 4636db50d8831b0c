// Dist writes what a package ships beside the binary: the hooks, the preloaded libraries, man pages, completions
// and licences. The compiler must build for the architecture, which is named as Go spells it.
//
//	go run ./mk/dist PREFIX amd64 gcc [FLAG...]
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra/doc"

	"github.com/jitonce/jitonce/internal/cli"
	"github.com/jitonce/jitonce/internal/launch"
	"github.com/jitonce/jitonce/internal/runtimes"
	"github.com/jitonce/jitonce/internal/version"
)

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: dist PREFIX GOARCH COMPILER [FLAG...]")
	}
	root := cli.Root()
	folders := map[string]func(dir string) error{
		"lib/jitonce":                       launch.WriteHooks,
		"share/man/man1":                    writeManPages,
		"share/doc/jitonce":                 writeLicences,
		"share/bash-completion/completions": func(dir string) error { return root.GenBashCompletionFileV2(dir+"/jitonce", true) },
		"share/zsh/site-functions":          func(dir string) error { return root.GenZshCompletionFile(dir + "/_jitonce") },
		"share/fish/vendor_completions.d":   func(dir string) error { return root.GenFishCompletionFile(dir+"/jitonce.fish", true) },
	}
	for _, library := range runtimes.Libraries() {
		folders["lib/jitonce/"+library.Folder(os.Args[2])] = func(dir string) error {
			return library.Build(context.Background(), dir, os.Args[3:])
		}
	}
	for folder, fill := range folders {
		dir := filepath.Join(os.Args[1], folder)
		if err := errors.Join(os.MkdirAll(dir, 0o755), fill(dir)); err != nil {
			log.Fatal(err)
		}
	}
}

func writeManPages(dir string) error {
	root := cli.Root()
	root.DisableAutoGenTag = true
	header := &doc.GenManHeader{Source: "jitonce " + version.Number(), Manual: "jitonce manual", Date: commitDate()}
	return doc.GenManTree(root, header, dir)
}

// commitDate makes two builds of one commit alike. Outside a clone it is nil, which stands for today.
func commitDate() *time.Time {
	text, _ := exec.Command("git", "log", "-1", "--format=%cs").Output()
	date, err := time.Parse(time.DateOnly, strings.TrimSpace(string(text)))
	if err != nil {
		return nil
	}
	return &date
}

// writeLicences gathers the notices that the code linked into the binary asks to be passed on.
func writeLicences(dir string) error {
	const format = `{{if .Standard}}go {{.Root}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Dir}}{{end}}`
	listing, err := exec.Command("go", "list", "-deps", "-buildvcs=false", "-f", format, "./cmd/jitonce").Output()
	if err != nil {
		return fmt.Errorf("cannot list the binary's modules: %w", err)
	}
	var notices strings.Builder
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listing)))) {
		name, source, _ := strings.Cut(strings.TrimSpace(line), " ")
		files, _ := os.ReadDir(source)
		for _, file := range files {
			if strings.HasPrefix(file.Name(), "LICENSE") || strings.HasPrefix(file.Name(), "NOTICE") {
				text, err := os.ReadFile(filepath.Join(source, file.Name()))
				if err != nil {
					return err
				}
				fmt.Fprintf(&notices, "==== %s ====\n\n%s\n", name, text)
			}
		}
	}
	return os.WriteFile(filepath.Join(dir, "THIRD_PARTY_LICENSES"), []byte(notices.String()), 0o644)
}
