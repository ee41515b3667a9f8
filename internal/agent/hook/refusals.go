package hook

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
)

const (
	changesAgent     = "it changes what the agent runs outside the sandbox, and could turn clawrun off; ask the user to make that change"
	writesUnrecorded = "it would write files that clawrun cannot save first; leave the destination out, and copy the result with a shell command"
)

func always(reason string) func(Event) string { return func(Event) string { return reason } }

func given(key, reason string) func(Event) string {
	return func(e Event) string {
		if e.has(key) {
			return reason
		}
		return ""
	}
}

// unlessAction refuses every action of a tool but the listed harmless ones, so that a newly added action is refused.
func unlessAction(reason string, harmless ...string) func(Event) string {
	return func(e Event) string {
		if slices.Contains(harmless, e.text("action")) {
			return ""
		}
		return reason
	}
}

// makesWorktree lets Claude Code enter an existing worktree, but not make one, since it would run git outside the sandbox.
func makesWorktree(e Event) string {
	if e.text("path") != "" && !e.has("name") {
		return ""
	}
	name := e.text("name")
	if !regexp.MustCompile(`^\w[\w-]{0,63}$`).MatchString(name) {
		name = "work"
	}
	return fmt.Sprintf("the new worktree and its branch would not be in history; run `git worktree add -b worktree-%s .claude/worktrees/%[1]s` with Bash, "+
		"and give EnterWorktree that directory as its path", name)
}

// removesWorktree refuses even a clean removal, which deletes the ignored files and the branch.
func removesWorktree(e Event) string {
	if e.text("action") == "keep" {
		return ""
	}
	return "what it deletes could not be brought back; leave with the action \"keep\", and then run `git worktree remove` and `git branch -D` with Bash, which can be undone"
}

// schedulesCommand refuses the scheduled jobs that OpenClaw's gateway would start directly, bypassing its exec tool.
func schedulesCommand(e Event) (reason string) {
	walk(e.RawInput, 0, func(key string, value json.RawMessage) {
		if (key == "command" || key == "argv") && isGiven(value) {
			reason = "the job's command would run outside the sandbox; schedule an agent turn or a script that calls exec"
		}
	})
	return reason
}

// SpawnDir returns where the model wants a subagent to start, which would decide that one's workspace, or "".
func (e Event) SpawnDir() string {
	if e.Agent != OpenClaw || e.Tool != "sessions_spawn" || e.text("cwd") == "" {
		return ""
	}
	return absolute(e.Dir, inHome(e.Dir, trimmed(e.Dir, e.text("cwd"))))
}
