package operation

import (
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/hostuse"
	"clawrun/internal/daemon/livemode"
	"clawrun/internal/policy/protected"
	"clawrun/sandbox"
	"clawrun/snapshot"
)

// suitsLive reports whether the command only renames, adjusts, links or appends to something large, which
// an overlay would copy, and whether nothing stands against that. It then notes the command's steps.
func (c *execution) suitsLive() bool {
	if !livemode.MayBePlain(c.text) || c.Plan.Profile.Policy.InProduction() || c.caller.edit != nil || !slices.Contains(c.Plan.Sandbox.Files.Roots, c.Request.Workspace) {
		return false
	}
	steps, isPlain := livemode.PlainSteps(c.Request.Command.Argv, c.Request.Workspace, c.Request.Command.Dir, c.Plan.Command.Getenv)
	if !isPlain || !livemode.IsLarge(steps) {
		return false
	}
	ahead := foresight{execution: c, guard: c.NewGuard(), host: c.service.newHostCheck(c.Plan.Sandbox.Files.Roots), calls: c.judge.newCallJudge()}
	if slices.ContainsFunc(steps, ahead.objects) {
		return false
	}
	c.plain = steps
	return true
}

// foresight finds the steps for which a staged command might be held, or a live one refused.
type foresight struct {
	*execution
	guard *protected.Guard
	host  *hostCheck
	calls *callJudge
}

func (f foresight) objects(step livemode.Step) bool {
	if f.isSpecial(step.Path) || f.host.owner(step.Path) != "" {
		return true
	} else if step.From == "" {
		return false
	}
	if f.isSpecial(step.From) || f.guard.Move(step.From, step.Path) != "" || f.host.owner(step.From) != "" || f.host.dirOwner(step.From) != "" {
		return true
	} else if step.Act != livemode.Move {
		return false
	}
	if f.wouldLose(step.From, step.Path) {
		return true
	}
	return safefs.FileType(step.From) == syscall.S_IFDIR && !livemode.Walk(step.From, func(below string, entry fs.DirEntry) bool {
		return !f.objectsToEntry(step.From+below, step.Path+below, below, entry.Type())
	})
}

// isSpecial reports whether a path is guarded, hidden, protected, an env file, or in use on the host.
func (f foresight) isSpecial(absolute string) bool {
	return f.guard.Edit(absolute) != "" || safefs.MatchesAbove(f.hidden(), absolute) || f.isProtected(absolute) ||
		f.isEnvFile(absolute) || f.host.use(absolute) != ""
}

func (f foresight) isProtected(absolute string) bool {
	return safefs.MatchesAnywhere(f.Plan.Profile.Policy.Protected, strings.TrimPrefix(absolute, f.Request.Workspace+"/"))
}

// objectsToEntry looks at what a directory takes along. The guard's tests are slow, and nearly all guarded names start with a dot.
// The review of the command's changes takes back and holds whatever this misses.
func (f foresight) objectsToEntry(from, to, below string, kind fs.FileMode) bool {
	fileType := uint32(syscall.S_IFREG)
	if kind&fs.ModeSocket != 0 {
		fileType = syscall.S_IFSOCK
	}
	return !kind.IsDir() && (f.isEnvFile(from) || f.isEnvFile(to) || f.isProtected(from) && f.wouldLose(from, to) ||
		hostuse.MayBeUsed(from, fileType) && f.host.use(from) != "" ||
		strings.Contains(below, "/.") && (f.guard.Create(to) != "" || f.guard.Remove(from) != ""))
}

func (f foresight) wouldLose(from, to string) bool {
	if f.calls == nil {
		return false
	}
	git := f.service.Store.Git(snapshot.ChangeSet{}, true)
	defer git.Close()
	f.calls.known.Git = git
	return f.judge.current.DecideCall(f.judge.current.Weigh(f.calls.known.Renaming(from, to))).Decision != ""
}

// appendRecorder returns nil unless the command is plain and appends, since other programs often make the calls that it needs trapped.
func (l *live) appendRecorder(o overdueRecorder) sandbox.AppendRecorder {
	if !slices.ContainsFunc(l.plain, func(step livemode.Step) bool { return step.Act == livemode.Append }) {
		return nil
	}
	return appendRecorder{o}
}

type appendRecorder struct{ overdueRecorder }

// Append implements sandbox.AppendRecorder.
func (a appendRecorder) Append(absolute string) error {
	return a.admit(a.judge.overdue.has, func() error { return a.write(absolute, a.recording.Append) }, absolute)
}

// SaveAppended implements sandbox.AppendRecorder.
func (a appendRecorder) SaveAppended() error {
	return a.explain("a file that the command appends to", a.recording.SaveAppended())
}
