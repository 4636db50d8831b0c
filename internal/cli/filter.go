package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jitonce/jitonce/internal/config"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory"
	"github.com/jitonce/jitonce/internal/runtimes"
)

// filterFlags choose entries, for ls, rm and export.
type filterFlags struct {
	inventory.Filter
	which        jobFlags
	older, newer ageFlag
}

func (f *filterFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.Runtime, "runtime", "", "only entries of the runtime with this `name`")
	flags.StringVar(&f.Name, "name", "", "only kernels whose name fits this `pattern`, in which * is any text")
	flags.StringVar(&f.Flavour, "flavour", "", "only entries whose CPU flavour starts with this `text`")
	flags.StringVar(&f.Key, "key", "", "only entries whose key starts with these `digits`")
	flags.Var(&f.older, "older-than", "only entries last used longer ago than this, such as 30d")
	flags.Var(&f.newer, "newer-than", "only entries used within this time, such as 12h")
	f.which.add(command)
}

func (f *filterFlags) given() bool {
	return f.Runtime+f.Name+f.Flavour+f.Key+f.older.text+f.newer.text+f.which.job != "" || f.which.last
}

func (f *filterFlags) resolve(m *manager) (inventory.Filter, error) {
	filter := f.Filter
	filter.UsedBefore, filter.UsedAfter = f.older.time, f.newer.time
	job, err := f.which.resolve(m)
	if err == nil && job != "" {
		filter.Keys, err = m.journals.KeysOf(job)
	}
	return filter, err
}

// choose returns the entries that the flags select. If visit is not nil, it gets each, with its time of last use.
func (f *filterFlags) choose(m *manager, visit func(inventory.Item, inventory.Description)) (*inventory.Inventory, error) {
	filter, err := f.resolve(m)
	if err != nil {
		return nil, err
	}
	chosen, err := m.inventory()
	if err == nil && (visit != nil || filter.NeedsUses()) {
		err = chosen.AddUses(m.journals)
	}
	if err != nil {
		return nil, err
	}
	m.warnOfNewer(chosen.Select(filter, visit))
	if len(chosen.Items) == 0 && filter.Runtime != "" {
		f.checkRuntime(m)
	}
	return chosen, nil
}

// checkRuntime warns of an unknown name. That is no error, since the Python API or a later release can add runtimes.
func (f *filterFlags) checkRuntime(m *manager) {
	var names []string
	for _, runtime := range runtimes.All(m.settings) {
		names = append(names, runtime.Name)
	}
	if owner, _ := journal.Owner(strings.ToLower(f.Runtime)); !slices.Contains(names, owner) {
		m.warn(fmt.Sprintf("%q is not a known runtime; %s", f.Runtime, config.Suggest(f.Runtime, names)))
	}
}
