package verbs

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/shell"
)

func TestEveryVerbHasOneTask(t *testing.T) {
	root := Programs()[0]
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	var listed, known []string
	for _, task := range tasks {
		listed = append(listed, strings.Fields(task.verbs)...)
	}
	for _, verb := range root.Commands() {
		known = append(known, verb.Name())
	}
	if slices.Sort(listed); !slices.Equal(listed, known) {
		t.Errorf("the help lists\n%v, and the verbs are\n%v", listed, known)
	}
}

func TestEveryVerbHasAnExample(t *testing.T) {
	for left := Programs(); len(left) > 0; left = append(left[1:], left[0].Commands()...) {
		if verb := left[0]; !verb.Hidden && !strings.Contains(verb.Example, strings.TrimPrefix(verb.CommandPath(), "clawrun ")) {
			t.Errorf("%s has the example %q", verb.CommandPath(), verb.Example)
		}
	}
}

func TestEveryExampleIsAccepted(t *testing.T) {
	for line := range strings.Lines(examples) {
		command := line[:strings.IndexAny(line, "#<>\n")]
		words, err := shell.Fields(strings.TrimPrefix(command, "clawrun "), func(string) string { return "" })
		if err != nil {
			t.Fatalf("%s: %v", command, err)
		}
		var verb *cobra.Command
		if verb, words, err = Programs()[0].Find(words); err == nil {
			err = verb.ParseFlags(words)
		}
		if err == nil {
			err = verb.ValidateArgs(verb.Flags().Args())
		}
		if err != nil || verb.HasSubCommands() {
			t.Errorf("%s leads to %s: %v", command, verb.CommandPath(), err)
		}
	}
}
