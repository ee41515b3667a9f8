// Manual writes the man pages and the shell completions, into a directory laid out like /usr/share.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"clawrun/internal/cli"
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
	for _, program := range cli.Programs() {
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
	verb.Long, verb.DisableAutoGenTag = strings.ReplaceAll(verb.Long, "\n  ", "\n    "), true
	for _, below := range verb.Commands() {
		asMarkdown(below)
	}
	return verb
}
