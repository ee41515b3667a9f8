package verbs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/config/statedir"
	"clawrun/internal/policy/ceiling"
	"clawrun/profiles"
)

func (a *app) profileCommand() *cobra.Command {
	group := &cobra.Command{
		Use: "profile list | show NAME | check FILE", Short: "List, print and check profiles", Args: cobra.ArbitraryArgs,
		RunE: func(group *cobra.Command, _ []string) error {
			return misused(group, "profile takes list, show or check")
		},
	}
	group.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	add := func(use, short string, least, most int, run func(profiles.Library, string) error) {
		group.AddCommand(&cobra.Command{Use: use, Short: short, RunE: func(verb *cobra.Command, args []string) error {
			if len(args) < least || len(args) > most || len(args) > 0 && args[0] == "" {
				return misused(verb, "write it as `clawrun profile %s`", use)
			}
			state, err := statedir.Find()
			if err != nil {
				return err
			}
			return run(profiles.Library(state.Profiles()), shell.ChosenProfile(append(args, "")[0]))
		}})
	}
	add("list", "List the built-in profiles and your own", 0, 0, a.listProfiles)
	add("show [NAME]", "Print a profile, with all that it extends and where each value came from", 0, 1, a.showProfile)
	add("check FILE", "Check a profile, or a workspace's .clawrun.toml, or a machine's policy.toml", 1, 1, a.checkProfile)
	return group
}

func (a *app) listProfiles(library profiles.Library, _ string) error {
	type entry struct {
		Name        string   `json:"name"`
		Description string   `json:"description"`
		Files       []string `json:"files,omitempty"`
		Error       string   `json:"error,omitempty"`
	}
	var entries []entry
	for _, name := range library.Names() {
		profile, err := library.Load(name)
		if entries = append(entries, entry{Name: name, Description: profile.Description, Files: profile.Files}); err != nil {
			entries[len(entries)-1].Error = err.Error()
		}
	}
	if a.json {
		return a.printJSON(entries)
	}
	table := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
	for _, e := range entries {
		fmt.Fprintf(table, "%s\t%s\n", display.Harmless(e.Name), display.Harmless(cmp.Or(e.Error, e.Description)))
	}
	return table.Flush()
}

func (a *app) checkProfile(library profiles.Library, reference string) error {
	if _, err := os.Lstat(reference); err == nil && !profiles.IsFile(reference) {
		reference = shell.ChosenProfile("./" + reference)
	}
	profile, err := loadToCheck(library, reference)
	if err == nil && filepath.Base(reference) == profiles.WorkspaceFile {
		var base profiles.Profile
		if base, err = library.Load(shell.ChosenProfile("")); err == nil {
			_, err = base.Tighten(reference)
		}
	}
	if rules := profile.Network.Rules; err == nil && slices.ContainsFunc(rules, func(rule profiles.Rule) bool { return rule.Schema != "" }) {
		if a.daemonSide == nil {
			return shell.ExecDaemonSide(os.Args[1:])
		}
		err = a.daemonSide.Schemas(rules)
	}
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(struct {
			Valid bool `json:"valid"`
		}{true})
	}
	fmt.Fprintf(a.out, "%s is valid.\n", display.Harmless(reference))
	return nil
}

// loadToCheck reads a file with a ceiling's name as a ceiling, so that an administrator can try one before it stops every command.
func loadToCheck(library profiles.Library, reference string) (profiles.Profile, error) {
	if filepath.Base(reference) != filepath.Base(ceiling.Path) || filepath.Dir(reference) == string(library) {
		return library.Load(reference)
	}
	top, err := ceiling.ReadDraft(reference)
	if err != nil {
		return profiles.Profile{}, err
	}
	return top.Bound(profiles.Profile{}), nil
}
