// Manual writes the man pages and the shell completions, into a directory laid out like /usr/share.
package main

import (
	"cmp"
	"errors"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"clawrun/internal/cli/verbs"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual DIR")
	}
	var err error
	in := func(dir, name string) string {
		err = errors.Join(err, os.MkdirAll(filepath.Join(os.Args[1], dir), 0o755))
		return filepath.Join(os.Args[1], dir, name)
	}
	for _, program := range verbs.Programs() {
		name := program.Name()
		failure := errors.Join(
			program.GenBashCompletionFileV2(in("bash-completion/completions", name), true),
			program.GenZshCompletionFile(in("zsh/site-functions", "_"+name)),
			program.GenFishCompletionFile(in("fish/vendor_completions.d", name+".fish"), true),
			doc.GenManTree(asMarkdown(program), &doc.GenManHeader{Source: "clawrun", Manual: "clawrun"}, in("man/man1", "")))
		err = errors.Join(err, failure)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// asMarkdown indents the tables of the help texts, which the man pages would otherwise fill.
func asMarkdown(verb *cobra.Command) *cobra.Command {
	verb.InitDefaultHelpFlag()
	if verb.DisableAutoGenTag = true; !strings.Contains(verb.Use, "[flags]") {
		verb.Use += " [flags]"
	}
	verb.Long = strings.ReplaceAll(cmp.Or(verb.Long, verb.Short), "\n  ", "\n    ") + "\n\n" + takeOptions(verb.Flags())
	for _, below := range verb.Commands() {
		asMarkdown(below)
	}
	return verb
}

// takeOptions lists flags as --help does, and hides them from cobra, which would write --flag="".
func takeOptions(flags *pflag.FlagSet) string {
	options := "# OPTIONS\n"
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		heading := "**--" + flag.Name + "**"
		if flag.Shorthand != "" {
			heading = "**-" + flag.Shorthand + "**, " + heading
		}
		value, usage := pflag.UnquoteUsage(flag)
		if value != "" && flag.NoOptDefVal != "" {
			heading += "[=*" + value + "*]"
		} else if value != "" {
			heading += " *" + value + "*"
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			usage += " (default: " + flag.DefValue + ")"
		}
		options, flag.Hidden = options+heading+"\n: "+usage+"\n\n", true
	})
	return options
}
