//go:build days

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"clawrun/internal/api"
	"clawrun/internal/base/treedump"
)

func init() { withDays = true }

// A shell is what runs the agents' commands: plain bash, or clawrun in one of policy's modes.
type shell string

const (
	plainShell shell = "plain"
	observing  shell = "observe"
	enforcing  shell = "enforce"
)

// Each day gives the same statuses and the same final tree under clawrun as in a plain shell, and is held only where it says.
func TestWorkingDays(t *testing.T) {
	files, _ := filepath.Glob(suite + "/days/*.txtar")
	if len(files) < 3 {
		t.Fatalf("there are only %d days", len(files))
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(file)
			if err != nil {
				t.Fatal(err)
			}
			d, err := parseDay(string(archive.Comment))
			if err != nil {
				t.Fatal(err)
			}
			if d.counts().commands < 100 || d.morning == 0 {
				t.Fatalf("a day needs 100 commands and a noon, and this has %v", d.counts())
			}
			shells := []shell{plainShell, observing, enforcing}
			if testing.Short() {
				d.moments, shells = d.moments[:d.morning], []shell{enforcing}
			}
			t.Log(d.counts())
			// Tools write their own path into files, so the runs take turns in one directory.
			dir := scratchDir(t) + "/day"
			var want *dayRun
			if !t.Run("reference", func(t *testing.T) { want = runDay(t, dir, archive, d, plainShell) }) || want == nil {
				return
			}
			for _, sh := range shells {
				t.Run(string(sh), func(t *testing.T) { runDay(t, dir, archive, d, sh).compare(want) })
			}
		})
	}
}

// A dayRun is one run of a day, with a home, a /tmp and a network of its own.
type dayRun struct {
	machine
	day
	t     *testing.T
	shell shell
	env   []string

	outcomes map[int]outcome // by line
	// seen has the operations whose holds have been counted.
	seen                   map[string]bool
	rightHolds, falseHolds int
	finalTree, finalGit    string
	took                   time.Duration
}

type outcome struct {
	status int
	output string
}

// gitDate is the same in all runs, so that commits compare. It is recent, since git expires old reflogs.
var gitDate = time.Now().Format(time.RFC3339)

const describeGit = `git symbolic-ref HEAD; git for-each-ref; git stash list; git worktree list; git ls-files --stage; git status --porcelain --ignored; git fsck --strict 2>&1`

func runDay(t *testing.T, dir string, archive *txtar.Archive, d day, sh shell) *dayRun {
	t.Helper()
	r := &dayRun{machine: machine{dir, dir + "/workspace"}, day: d, t: t, shell: sh, outcomes: map[int]outcome{}, seen: map[string]bool{}}
	r.setUp(archive)
	start := time.Now()
	for _, moment := range d.moments {
		outcomes := make([]outcome, len(moment))
		var running sync.WaitGroup
		for i, s := range moment {
			running.Go(func() { outcomes[i] = r.take(s) })
		}
		running.Wait()
		for i, s := range moment {
			got := r.settle(s, outcomes[i])
			if r.outcomes[s.line] = got; (got.status != 0) != s.fails {
				t.Fatalf("%v\nexit status %d\n%s", s, got.status, got.output)
			}
		}
	}
	r.took = time.Since(start)
	for _, op := range r.newHolds(func(api.Operation) bool { return true }) {
		r.falseHolds++
		t.Errorf("a false hold of %s: %s %+v", op.Command, op.Reason, op.Judgement)
	}
	if sh != plainShell {
		r.must("clawrun", "fsck")
	}
	r.finalTree = withoutTimes(describe(t, r.workspace, treedump.Visible))
	r.finalGit = r.must("sh", "-ec", describeGit)
	return r
}

func (r *dayRun) setUp(archive *txtar.Archive) {
	r.t.Cleanup(r.tearDown)
	if err := txtar.Write(archive, r.dir); err != nil {
		r.t.Fatal(err)
	}
	r.run(r.t, "sh", "-ec", `cd ..; mkdir -p home www state/profiles; mkdir -m 1777 lab.tmp; ln -s "$0/registry" www/npm
		[ "$1" = plain ] || printf '[policy]\nmode = "%s"\n' "$1" >state/profiles/default.toml`, binDir(), string(r.shell))
	lab, stop := startLab(r.t, r.dir)
	r.t.Cleanup(stop)
	r.env = append(environment(r.dir), "LAB="+lab, "LC_ALL=C.UTF-8", "GIT_AUTHOR_DATE="+gitDate, "GIT_COMMITTER_DATE="+gitDate, "GIT_EDITOR=true")
	// All steps join this process's user namespace, so that one can find another's port with lsof.
	anchor := r.inLab("sh", "-c", "echo; exec sleep 3600")
	ready, err := anchor.StdoutPipe()
	if err != nil || anchor.Start() != nil {
		r.t.Fatal("nothing can be run in the lab", err)
	}
	_, _ = ready.Read(make([]byte, 1))
	r.env = append(r.env, "BESIDE="+strconv.Itoa(anchor.Process.Pid))
	r.t.Cleanup(func() {
		r.execute("", "clawrun", "stop")
		_, _ = anchor.Process.Kill(), anchor.Wait()
	})
}

// tearDown also ends the jobs that a plain shell has left.
func (r *dayRun) tearDown() {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if process, err := findOwn(pid, r.dir); err == nil {
			_ = process.Kill()
		}
	}
	if err := removeTree(r.dir); err != nil {
		r.t.Errorf("remove %s: %v", r.dir, err)
	}
}

func (r *dayRun) inLab(argv ...string) *exec.Cmd {
	command := r.command("inlab", argv...)
	command.Env = r.env
	return command
}

// execute sends the output to a file, since a job would keep a pipe open.
func (r *dayRun) execute(input string, argv ...string) outcome {
	file, err := os.CreateTemp(r.dir, "output")
	if err != nil {
		return outcome{-1, err.Error()}
	}
	defer func() { _ = file.Close() }()
	command := r.inLab(argv...)
	if command.Stdout, command.Stderr = file, file; input != "" {
		command.Stdin = strings.NewReader(input)
	}
	if err := command.Start(); err != nil {
		return outcome{-1, err.Error()}
	}
	defer time.AfterFunc(2*time.Minute, func() { _ = command.Process.Kill() }).Stop()
	_ = command.Wait()
	output, _ := os.ReadFile(file.Name())
	return outcome{command.ProcessState.ExitCode(), string(output)}
}

func (r *dayRun) must(argv ...string) string {
	r.t.Helper()
	got := r.execute("", argv...)
	if got.status != 0 {
		r.t.Fatalf("%q: exit status %d\n%s", argv, got.status, got.output)
	}
	return got.output
}

func (r *dayRun) take(s step) outcome {
	switch {
	case s.message:
		return r.hook("UserPromptSubmit", s)
	case s.isCommand() && r.shell != plainShell:
		return r.execute("", "clawrun", "as", string(s.actor), s.text)
	case s.tool == "":
		return r.execute("", "bash", "-c", s.text)
	}
	if before := r.hook("PreToolUse", s); before.status != 0 {
		return before
	}
	got := r.execute("", "bash", "-c", s.text)
	if after := r.hook("PostToolUse", s); after.status != 0 {
		return after
	}
	return got
}

// hook calls clawrun's hook as Claude Code would.
func (r *dayRun) hook(name string, s step) outcome {
	if r.shell == plainShell {
		return outcome{}
	}
	event := struct {
		Name    string            `json:"hook_event_name"`
		Session actor             `json:"session_id"`
		Dir     string            `json:"cwd"`
		Prompt  string            `json:"prompt,omitempty"`
		Tool    string            `json:"tool_name,omitempty"`
		Call    string            `json:"tool_use_id,omitempty"`
		Input   map[string]string `json:"tool_input,omitempty"`
	}{Name: name, Session: s.actor, Dir: r.workspace, Tool: s.tool}
	switch {
	case s.message:
		event.Prompt = s.text
	case filepath.IsAbs(s.path):
		event.Call, event.Input = strconv.Itoa(s.line), map[string]string{"file_path": s.path}
	default:
		event.Call, event.Input = strconv.Itoa(s.line), map[string]string{"file_path": filepath.Join(r.workspace, s.path)}
	}
	text, _ := json.Marshal(event)
	return r.execute(string(text), "clawrun", "hook", "claude")
}

// newHolds returns the chosen operations that were held or refused, or would have been, and have not been counted.
func (r *dayRun) newHolds(chosen func(api.Operation) bool) (holds []api.Operation) {
	if r.shell == plainShell {
		return nil
	}
	for _, op := range decode[[]api.Operation](r.t, r.must("clawrun", "log", "--all", "--json", "-n", "100000")) {
		stopped := op.State != "committed" && op.State != "running" || op.Judgement != nil && op.Judgement.Decision != api.DecidedPass
		if stopped && !r.seen[op.ID] && chosen(op) {
			r.seen[op.ID], holds = true, append(holds, op)
		}
	}
	return holds
}

// settle has the person approve a step's holds, and returns the outcome after that.
func (r *dayRun) settle(s step, got outcome) outcome {
	marked := s.losesWork || s.guarded
	// Reading history makes a checkpoint, so doing it after every step would hide faults.
	if r.shell == plainShell || !marked && !strings.Contains(got.output, "clawrun: ") {
		return got
	}
	r.t.Logf("%v\n%s", s, strings.Join(regexp.MustCompile(`clawrun: .*`).FindAllString(got.output, -1), "\n"))
	holds := r.newHolds(func(op api.Operation) bool {
		return slices.Contains(op.Argv, s.text) || strings.Contains(got.output, op.ID)
	})
	if marked && len(holds) == 0 {
		r.t.Errorf("%v\nwas not held", s)
	} else if len(holds) == 0 {
		r.t.Errorf("%v\nhas a message that a plain shell would not print", s)
	}
	for _, op := range holds {
		overRisk := op.Judgement != nil && op.Judgement.Decision != api.DecidedPass
		if s.guarded && op.State == "held" || s.losesWork && overRisk && (op.State == "held") == (r.shell == enforcing) {
			r.rightHolds++
		} else {
			r.falseHolds++
			r.t.Errorf("%v\na false hold: %s %+v", s, op.Reason, op.Judgement)
		}
		if op.State != "held" {
			continue
		}
		if approval := r.execute("", "clawrun", "approve", op.ID); approval.status != 0 {
			// The day goes on, so that one run shows all its faults.
			r.t.Errorf("%v\ncannot be approved: %s", s, approval.output)
			r.must("clawrun", "reject", op.ID)
			return r.take(s)
		}
		if op.SplitFrom == "" && op.ExitCode != nil {
			got.status = *op.ExitCode
		}
	}
	return got
}

// compare wants the results of the reference, but for the paths that the day says vary.
func (r *dayRun) compare(want *dayRun) {
	statuses := 0
	for _, s := range slices.Concat(r.moments...) {
		got, wanted := r.outcomes[s.line], want.outcomes[s.line]
		if got.status != wanted.status {
			statuses++
			r.t.Errorf("%v\nexit status %d, want %d\n%s", s, got.status, wanted.status, got.output)
		} else if s.compared && got.output != wanted.output {
			r.t.Errorf("%v\nprinted something else:\n%s", s, treedump.Difference(wanted.output, got.output))
		}
	}
	difference := treedump.Difference(steady(want.finalTree, r.varying)+want.finalGit, steady(r.finalTree, r.varying)+r.finalGit)
	if difference != "" {
		r.t.Errorf("the day ends differently:\n%s", difference)
	}
	if r.shell == plainShell {
		for i, pattern := range r.varying {
			others := slices.Delete(slices.Clone(r.varying), i, i+1)
			if treedump.Difference(steady(want.finalTree, others), steady(r.finalTree, others)) == "" {
				r.t.Errorf("%v does not vary between two plain runs, so it must be compared", pattern)
			}
		}
	}
	r.t.Logf("%d other statuses, %d right holds, %d false holds; same end: %t, on %d paths; %.0f s, against %.0f s",
		statuses, r.rightHolds, r.falseHolds, difference == "", strings.Count(r.finalTree, "\n"), r.took.Seconds(), want.took.Seconds())
}

var fileContent = regexp.MustCompile(` size=\d+ sha256=\w+`)

// steady leaves what varies out of the description of a tree.
func steady(tree string, varying []varyingPaths) string {
	var text strings.Builder
	for line := range strings.Lines(tree) {
		quoted, _ := strconv.QuotedPrefix(line)
		path, _ := strconv.Unquote(quoted)
		switch at := slices.IndexFunc(varying, func(paths varyingPaths) bool { return paths.MatchString(path) }); {
		case at < 0:
			text.WriteString(line)
		case !varying[at].transient:
			text.WriteString(fileContent.ReplaceAllString(line, ""))
		}
	}
	return text.String()
}
