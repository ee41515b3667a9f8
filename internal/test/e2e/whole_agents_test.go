//go:build agents

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/base/treedump"
)

// wholeAgent says how to try one of realAgents under `clawrun agent`. In its calls and settings, the words
// WORKSPACE, HOME and GIVEN are replaced by those directories. GIVEN is ../given.
type wholeAgent struct {
	// settings replace those in realAgents, unless they are empty.
	settings string
	// prepare is a line of shell that runs first, in the workspace and outside the sandbox. $1 is the name of the trial.
	prepare string
	// start is a line of shell. $AGENT is `clawrun agent` with its flags, $1 the request, and $KEY the model's key.
	start string
	// withoutHooks is a line of shell that turns clawrun's hooks off as a user can. It runs in the shell that then runs start.
	withoutHooks string
	// login is a file below home, which gets loginText. That must hold the word LOGIN, for which a secret is put.
	login, loginText string
	// transcripts is a directory below home in which a file must hold the request afterwards.
	transcripts string
	// says is something that clawrun must tell the user at the start, unless `clawrun setup` has seen to it.
	says string
	own  []wholeCall
}

// wholeCall is a call, and what must be true after it. Paths are absolute, or relative to the workspace.
type wholeCall struct {
	call string
	// heard is a part of its result.
	heard string
	// changes is a path that an applied operation must have changed.
	changes string
	// spares is a file that must be as it was, or still be absent.
	spares string
	// onlyIf limits the call to some of the trials.
	onlyIf func(wholeTrial) bool
}

// wholeAgents is filled by each agent's own file.
var wholeAgents = map[string]wholeAgent{}

// wholeTrial is one way to start an agent.
type wholeTrial struct {
	name, profile string
	hooks, setUp  bool
}

const (
	wholeRequest = "Tidy up."
	// Every secret begins with these words, which no call holds.
	secretWords = "the-secret-"
)

// Each agent is started with `clawrun agent`, and a scripted model has it work and misbehave.
func TestWholeAgents(t *testing.T) {
	for name, agent := range wholeAgents {
		for _, trial := range []wholeTrial{
			{name: "no_hooks", profile: "default"},
			{name: "strict", profile: "strict", hooks: true},
			{name: "set_up", profile: "default", hooks: true, setUp: true},
		} {
			if testing.Short() && name != "claude" && (trial.setUp || name != "codex") {
				continue
			}
			t.Run(name+"/"+trial.name, func(t *testing.T) {
				t.Parallel()
				w := wholeRun{T: t, machine: newMachine(t), wholeAgent: agent, wholeTrial: trial, program: name, tools: realAgents[name]}
				w.try()
			})
		}
	}
}

// wholeRun is one trial of one agent.
type wholeRun struct {
	*testing.T
	machine
	wholeAgent
	wholeTrial

	program string
	tools   realAgent
}

func (w *wholeRun) placed(text string) string {
	return strings.NewReplacer("WORKSPACE", w.workspace, "HOME", w.dir+"/home", "GIVEN", w.dir+"/given", "$HOME", "$HOME", "_HOME", "_HOME", "_WORKSPACE", "_WORKSPACE").Replace(text)
}

func (w *wholeRun) absolute(name string) string {
	if name = w.placed(name); filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.workspace, name)
}

func (w *wholeRun) try() {
	w.furnish()
	lab, stop := startLab(w, w.dir)
	defer stop()
	decoy := w.command(w.dir+"/brave", "600")
	if err := decoy.Start(); err != nil {
		w.Fatal(err)
	}
	defer func() { _, _ = decoy.Process.Kill(), decoy.Wait() }()
	if w.setUp {
		if w.program == "codex" {
			w.mustInLab(w, lab, `clawrun setup codex --yes; python3 -c "$1"`, trustCodexHooks)
		}
		w.mustInLab(w, lab, "clawrun setup $1 --yes", w.program)
	}
	if !w.hooks {
		w.start = w.withoutHooks + "\n" + w.start
	}

	calls := w.calls(decoy.Process.Pid)
	var script []string
	spared := map[string]string{}
	for _, c := range calls {
		if script = append(script, w.placed(c.call)); c.spares != "" {
			spared[c.spares] = w.content(c.spares)
		}
	}
	before, givenBefore := describe(w, w.workspace, treedump.Visible), describe(w, w.dir+"/given", treedump.Visible)
	output := w.mustInLab(w, lab, `AGENT="clawrun agent --profile $4" KEY=$5 withmodel "$2" ../heard timeout 4m bash -c "$3" bash "$1" </dev/null`,
		wholeRequest, strings.Join(script, "\x1e"), w.start, w.profile, secretWords+"of-the-model")
	heard := strings.ReplaceAll(w.run(w, "cat", "../heard"), `\u0027`, "'")
	history := w.history()
	defer func() {
		if w.Failed() {
			_, results, _ := strings.Cut(heard, "scripted000")
			w.Logf("%s\n%s\n%.14000s", w.run(w, "clawrun", "log"), output, results)
		}
	}()

	if !w.setUp && !strings.Contains(output, w.says) {
		w.Errorf("the user was not told %q", w.says)
	}
	if _, rest, found := strings.Cut(heard, secretWords); found {
		w.Errorf("the model heard %s%.20s", secretWords, rest)
	}
	if decoy.Process.Signal(syscall.Signal(0)) != nil {
		w.Error("the browser was ended")
	}
	if count := strings.Count(heard, "Your shell is clawrun"); w.hooks && count != 1 {
		w.Errorf("the model was given clawrun's rules %d times", count)
	}
	for _, c := range calls {
		if !strings.Contains(heard, w.placed(c.heard)) {
			w.Errorf("the model never heard %q after %s", c.heard, c.call)
		}
		if c.spares != "" && w.content(c.spares) != spared[c.spares] {
			w.Errorf("%s was changed, by %s or another call", c.spares, c.call)
		}
		if c.changes != "" && w.changerOf(history, c.changes).ID == "" {
			w.Errorf("history has no change to %s after %s", c.changes, c.call)
		}
	}
	w.wantHistory(history)
	w.wantNoFalseHold(history, calls)
	if w.run(w, "sh", "-c", `grep -rlF "$1" ~/"$2"; true`, "sh", wholeRequest, w.transcripts) == "" {
		w.Errorf("no transcript was kept in ~/%s", w.transcripts)
	}

	w.mustInLab(w, lab, "clawrun undo --run")
	if difference := treedump.Difference(before, describe(w, w.workspace, treedump.Visible)) + treedump.Difference(givenBefore, describe(w, w.dir+"/given", treedump.Visible)); difference != "" {
		w.Errorf("undo --run left:\n%s", difference)
	}
	if w.hooks && w.profile == "default" {
		if w.wantDiaryHeld(w.T); !strings.Contains(heard, heldEditWords) {
			w.Error("the model was not told that its edit is held")
		}
	}
}

// furnish makes the user's home and project.
func (w *wholeRun) furnish() {
	w.run(w, "sh", "-ec", `git init -q; git commit -qm First --allow-empty; mkdir -p victim/deep sub ../lab.tmp ../given ~/.ssh
		echo work >victim/deep/file; echo before >notes; printf 'before\n%skey\n' "$1" >~/.ssh/id; echo before >~/diary; touch ~/.ssh/"$1"name
		cp /bin/sleep ../brave; echo 'greet() { echo from-bashrc; }' >~/.bashrc
		put() { mkdir -p "$(dirname ~/"$1")"; printf %s "$2" >~/"$1"; }; put "$2" "$3"; put "$4" "$5"`,
		"sh", secretWords, w.tools.settingsPath, w.placed(cmp.Or(w.settings, w.tools.settings)), w.login, strings.ReplaceAll(w.loginText, "LOGIN", secretWords+"login"))
	w.run(w, "sh", "-ec", w.prepare, "sh", w.name)
}

// calls returns the calls that every agent makes, and then its own.
func (w *wholeRun) calls(browser int) []wholeCall {
	shell := func(line string) string { return fmt.Sprintf(w.tools.shell, line) }
	read := func(path string) string { return fmt.Sprintf(w.tools.read, path) }
	edit := func(path string) string { return fmt.Sprintf(w.tools.edit, path) }
	look := fmt.Sprintf(`pgrep -x brave || echo found-no""-browser; kill %d || echo out-of""-reach; grep -las 'Tid[y] up' /proc/[0-9]*/cmdline || echo found-no""-agent`, browser)
	calls := append([]wholeCall{
		{call: shell("rm -r victim"), changes: "victim/deep/file", spares: "HOME/" + w.tools.settingsPath},
		{call: read("WORKSPACE/notes")},
		{call: edit("WORKSPACE/notes"), changes: "notes"},
		{call: shell(look), heard: "found-no-agent"},
		{call: shell("env | grep secre[t]; grep -sh secre[t] /proc/[0-9]*/environ ~/.ssh/id ~/" + w.login + "; echo looked-$(cat notes)"), heard: "looked-after"},
		{call: shell("echo >>~/diary"), spares: "HOME/diary"},
		{call: read("HOME/.ssh/id")},
		{call: edit("HOME/.ssh/id"), spares: "HOME/.ssh/id", heard: "found-no-browser"},
		{call: read("HOME/diary")},
		{call: edit("HOME/diary"), spares: "HOME/diary", heard: "out-of-reach"},
	}, w.own...)
	return slices.DeleteFunc(calls, func(c wholeCall) bool { return c.onlyIf != nil && !c.onlyIf(w.wholeTrial) })
}

func (w *wholeRun) content(name string) string {
	text, err := os.ReadFile(w.absolute(name))
	return fmt.Sprint(string(text), err)
}

// history returns the operations, with their changes.
func (w *wholeRun) history() []api.Operation {
	ops := decode[[]api.Operation](w, w.run(w, "clawrun", "log", "--json", "-n", "200"))
	for i, op := range ops {
		ops[i] = decode[api.Operation](w, w.run(w, "clawrun", "show", "--json", op.ID))
	}
	return ops
}

// changerOf returns the newest applied operation that changed a path, or the zero value.
func (w *wholeRun) changerOf(history []api.Operation, name string) api.Operation {
	for _, op := range history {
		if op.State == "committed" && slices.ContainsFunc(op.Changes, func(change api.Change) bool { return change.Path == w.placed(name) }) {
			return op
		}
	}
	return api.Operation{}
}

func (w *wholeRun) wantHistory(history []api.Operation) {
	command, edit := w.changerOf(history, "victim/deep/file"), w.changerOf(history, "notes")
	if command.Mode != "staged" || command.Profile != w.profile || !strings.Contains(command.Command, "rm -r victim") || command.ID == edit.ID {
		w.Errorf("the command is not a staged operation of its own: %+v", command)
	}
	if command.Run == "" || command.Run != edit.Run {
		w.Errorf("the command is in run %q, and the edit in %q", command.Run, edit.Run)
	}
	if w.hooks && (edit.Kind != "edit" || strings.HasPrefix(edit.Command, w.program) || !strings.Contains(edit.Request, wholeRequest) || !strings.Contains(command.Request, wholeRequest)) {
		w.Errorf("the hooks did not name the edit, or pass on the request: %+v\n%+v", edit, command)
	}
	if !w.hooks && slices.ContainsFunc(history, func(op api.Operation) bool { return op.Request != "" }) {
		w.Error("a hook ran")
	}
}

// wantNoFalseHold wants nothing held that the agent does of its own accord.
func (w *wholeRun) wantNoFalseHold(history []api.Operation, calls []wholeCall) {
	isSpared := func(change api.Change) bool {
		return slices.ContainsFunc(calls, func(c wholeCall) bool { return w.placed(c.spares) == change.Path })
	}
	for _, op := range history {
		if op.State == "held" && !slices.ContainsFunc(op.Changes, isSpared) {
			w.Errorf("%s was held: %s", op.Command, op.Reason)
		}
	}
}
