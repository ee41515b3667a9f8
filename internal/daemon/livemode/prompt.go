package livemode

import (
	"path"
	"slices"
	"strings"

	"clawrun/sandbox/command"
)

// promptHook reports each line by opening a special path. The open always fails: the sandbox reads the line from the path,
// and lets the shell go on once the line is in history. The hook preserves $? for the user's own prompt.
const promptHook = `__clawrun_status=$? HISTCONTROL=; ` +
	`{ true >"` + command.PromptPath + `$__clawrun_status/$(HISTTIMEFORMAT= builtin history 1)" || true; } 2>/dev/null; ` +
	`__clawrun_return() { return $__clawrun_status; }; __clawrun_return && :`

// Files are the start-up files that HookPrompt needs in command.OwnDir. The hook
// is exported, so that it survives `exec bash`.
var Files = map[string]string{
	"bashrc": "if [ -f ~/.bashrc ]; then . ~/.bashrc; fi\n" + `export PROMPT_COMMAND='` + promptHook + `'"${PROMPT_COMMAND:+;$PROMPT_COMMAND}"` + "\n",
}

// HookPrompt makes an interactive bash tell of each command line, and reports whether the shell is one.
func HookPrompt(spec *command.Spec) bool {
	if path.Base(spec.Argv[0]) != "bash" {
		return false
	}
	ownStart := slices.ContainsFunc(spec.Argv[1:], func(word string) bool {
		return slices.Contains([]string{"--login", "--norc", "--rcfile", "--init-file", "--posix"}, word) || !strings.HasPrefix(word, "--") && strings.Contains(word, "l")
	})
	if ownStart {
		spec.Setenv("PROMPT_COMMAND", promptHook+"; "+spec.Getenv("PROMPT_COMMAND"))
	} else {
		spec.Argv = slices.Insert(slices.Clone(spec.Argv), 1, "--rcfile", command.OwnDir+"/bashrc")
	}
	return true
}

// Line returns the command in an entry that `history` printed.
func Line(entry string) string {
	_, line, _ := strings.Cut(strings.TrimLeft(entry, " "), " ")
	return strings.TrimLeft(line, " ")
}
