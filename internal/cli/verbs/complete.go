package verbs

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/profiles"
)

// fromHistory offers one completion for each of the latest operations that a query selects, newest first.
func fromHistory(query api.Log, word func(api.Operation) string) cobra.CompletionFunc {
	return func(verb *cobra.Command, args []string, prefix string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		query.Limit = 200
		if verb.Name() == "diff" && len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		daemon, _ := client.New() // On failure, there are no completions.
		daemon.Inside = shell.InsideSandbox()
		reply, _ := daemon.Ask(api.Request{Log: &query}, nil)
		for _, op := range reply.Operations {
			if own := word(op); own != "" && own == display.Harmless(own) && strings.HasPrefix(own, prefix) && !slices.Contains(args, own) {
				words, args = append(words, cobra.CompletionWithDesc(own, ago(op.Started)+": "+shorten(display.Harmless(op.Command)))), append(args, own)
			}
		}
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func profileNames(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	daemon, _ := client.New() // On failure, the built-in profiles are still offered.
	return profiles.Library(daemon.Home.Profiles()).Names(), cobra.ShellCompDirectiveDefault
}

func kindNames(_ *cobra.Command, args []string, _ string) (kinds []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	for _, kind := range slices.Sorted(maps.Keys(grantKinds)) {
		kinds = append(kinds, string(kind))
	}
	return kinds, cobra.ShellCompDirectiveNoFileComp
}

// addCompletions attaches shell completions to the verbs and flags, by their names.
func addCompletions(verb *cobra.Command) {
	id := func(op api.Operation) string { return op.ID }
	ids, held := fromHistory(api.Log{}, id), fromHistory(api.Log{Held: true}, id)
	dirs := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	verb.ValidArgsFunction = map[string]cobra.CompletionFunc{
		"rollback": ids, "clawrun rollback": ids, "clawrun show": ids, "clawrun diff": ids, "clawrun approve": held, "clawrun reject": held, "clawrun wait": held,
		"clawrun allow": kindNames, "clawrun revoke": kindNames, "clawrun profile show": profileNames,
	}[verb.CommandPath()]
	for name, complete := range map[string]cobra.CompletionFunc{
		"to": ids, "job": ids, "run": fromHistory(api.Log{}, func(op api.Operation) string { return op.Run }), "profile": profileNames, "workspace": dirs, "root": dirs, "into": dirs,
		"color": cobra.FixedCompletions([]string{"auto", "always", "never"}, cobra.ShellCompDirectiveNoFileComp),
	} {
		if flag := verb.Flags().Lookup(name); flag != nil && flag.Value.Type() != "bool" {
			_ = verb.RegisterFlagCompletionFunc(name, complete) // This fails only for an unknown flag.
		}
	}
	// Backticks mark a value's name for the help text, and a shell would show them.
	verb.Flags().VisitAll(func(flag *pflag.Flag) { flag.Usage = strings.Replace(flag.Usage, "`", "", 2) })
	for _, below := range verb.Commands() {
		addCompletions(below)
	}
}
