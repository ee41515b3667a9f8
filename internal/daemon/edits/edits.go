package operation

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/tmpsync"
	"clawrun/internal/format/shellparse"
	"clawrun/snapshot"
)

// edit is a call of an agent's own file tool, between its two hooks. The agent
// writes the real files itself, so it is a live operation with a known set of paths.
type edit struct {
	*api.Edit
	recording *snapshot.Recording
	release   func()
	by        *execution
}

// An agent may wait this long for the user to allow an edit.
const editPatience = 24 * time.Hour

// UnderWay implements snapshot.Watcher.
func (e *edit) UnderWay() []string { return e.Paths }

// Contacts implements snapshot.Watcher.
func (*edit) Contacts() []string { return nil }

// Recorded implements snapshot.Watcher. The paths were judged beforehand.
func (*edit) Recorded(snapshot.Operation) {}

// Edit serves a hook. hold keeps the daemon from leaving, as Caller.Detach does.
func (s *Service) Edit(request *api.Edit, callerPID int, hold func() (context.Context, func())) error {
	if request.Step == api.EditAbandoned {
		return s.abandonEdits(func(e *edit) bool { return e.Session == request.Session })
	}
	named := len(request.Paths)
	request.Paths = append(request.Paths, request.Alternatives...)
	for i, name := range request.Paths {
		request.Paths[i] = safefs.Resolve(name, safefs.FileType).Path
	}
	if request.Alternatives = slices.Clone(request.Paths[named:]); request.Step == api.EditDone || request.Step == api.EditFailed {
		return s.endEdit(request)
	}
	c, err := s.visit(&request.As, callerPID)
	if err != nil {
		return err
	}
	defer c.lease.Release()
	for _, name := range request.Paths {
		if refusal := c.whyNot(request.Step, name); refusal != "" {
			return api.Fail(api.Denied, "refused %s, since %s", request.Tool, refusal)
		}
	}
	if request.Step != api.EditBegins {
		return nil
	}
	e, err := c.beginEdit(request)
	if err != nil || e == nil {
		return err
	}
	stopping, done := hold()
	waiting, cancel := context.WithTimeout(stopping, editPatience)
	e.release = func() { cancel(); done() }
	s.mu.Lock()
	s.edits = append(s.edits, e)
	s.mu.Unlock()
	context.AfterFunc(waiting, func() { _ = s.abandonEdits(func(other *edit) bool { return other == e }) }) // else the next start records it
	return nil
}

// whyNot returns what keeps a file tool from a path without symlinks, and the remedy, or "".
func (c *execution) whyNot(step api.EditStep, name string) string {
	view, word := c.obstacles(nil), display.Word(name)
	grant := func(args ...string) string {
		return fmt.Sprintf("; to allow it, the user runs `%s` in this workspace, outside clawrun", display.CommandLine(append([]string{"clawrun", "allow", "path"}, args...)))
	}
	inRoots, withheld := safefs.WithinAny(name, view.Roots), withheldBelow(view, step, name)
	switch {
	case safefs.WithinAny(name, view.Sealed):
		return word + " is clawrun's own state; `clawrun log` and `clawrun show` read it"
	case view.Hides(name):
		return word + " is hidden, as it may hold secrets" + grant(name)
	case slices.Contains(view.Redacted, name):
		return word + " may hold credentials; a shell command can read it without them"
	case !inRoots && safefs.WithinAny(name, []string{"/proc", "/run"}) && !safefs.WithinAny(name, view.Shown):
		return word + " belongs to the host's processes; a shell command can read the sandbox's own"
	case withheld != "":
		return fmt.Sprintf("%s holds %s, which is out of a command's sight; name a directory without it, or search with a shell command", word, display.Word(withheld))
	case step.OnlyReads(), !inRoots && tmpsync.Carries(name) && !safefs.WithinAny(name, c.notScratch()):
		return ""
	case len(view.Roots) == 0:
		return "the agent was started in no workspace; the user can start it in a project, or record one with `clawrun setup AGENT --root DIR`"
	case !inRoots && safefs.Within(view.Home, path.Dir(name)):
		return word + " is outside the workspace; keep the file in the workspace, or have the user make this change"
	case !inRoots:
		return word + " is outside the workspace" + grant("--write", path.Dir(name))
	}
	if what := c.newGuardedRecorder().guard.Edit(name); what != "" {
		return fmt.Sprintf("%s is %s, and would take effect outside the sandbox; make that change with a shell command, which is then held for the user to approve", word, what)
	}
	return ""
}

// withheldBelow returns a path that a tool would reveal as it walks a tree, or "". To a listing, a lone file shows only its name.
func withheldBelow(view *api.Obstacles, step api.EditStep, dir string) string {
	if step != api.EditLists && step != api.EditSearches {
		return ""
	}
	hidden := slices.DeleteFunc(slices.Clone(view.Hidden), func(name string) bool { return !view.Hides(name) })
	for _, name := range slices.Concat(hidden, view.Redacted, view.Sealed, []string{"/proc"}) {
		if !safefs.Within(name, dir) {
			continue
		}
		if kind := safefs.FileType(name); kind == unix.S_IFDIR || kind != 0 && step == api.EditSearches {
			return name
		}
	}
	return ""
}

// beginEdit saves what is at the paths. There is no edit if all are new files in /tmp, which history leaves out.
func (c *execution) beginEdit(request *api.Edit) (*edit, error) {
	e, op := &edit{Edit: request, by: c}, c.operation(snapshot.ModeLive)
	op.Kind, op.Argv, op.Removed = snapshot.KindEdit, []string{request.Tool}, nil
	roots := c.liveRoots()
	e.Paths = slices.DeleteFunc(e.Paths, func(name string) bool {
		return !safefs.WithinAny(name, c.plan.Sandbox.Files.Roots) && safefs.FileType(name) == 0
	})
	for _, name := range e.Paths {
		if !slices.ContainsFunc(roots, func(root snapshot.Root) bool { return safefs.Within(name, root.Path) }) {
			roots = append(roots, snapshot.Root{Path: path.Dir(name), Transient: true})
		}
		if !slices.Contains(request.Alternatives, name) {
			op.Argv = append(op.Argv, strings.TrimPrefix(name, c.request.Workspace+"/"))
		}
	}
	if len(e.Paths) == 0 {
		return nil, nil
	}
	c.trial = c.newTrial(commandOf(op), shellparse.Text{})
	c.hidden() // while it has its lease
	var err error
	if e.recording, err = c.service.Store.Record(op, roots, e); err != nil {
		return nil, fmt.Errorf("refused %s, since %w", request.Tool, unrecorded(err))
	}
	for _, name := range e.Paths {
		if err = e.recording.Write(name); err == nil && safefs.FileType(name) == unix.S_IFREG {
			err = e.recording.Remove(name) // most tools replace the file, and a patch may delete it
		}
		if err != nil {
			e.recording.Discard(err.Error())
			return nil, fmt.Errorf("refused %s, since %s could not be saved first (%w); %s", request.Tool, display.Word(name), err, remedyFor(err))
		}
	}
	return e, nil
}

// takeEdit returns the oldest open edit that is wanted, or nil.
func (s *Service) takeEdit(wanted func(*edit) bool) *edit {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.edits, wanted)
	if i < 0 {
		return nil
	}
	defer func() { s.edits = slices.Delete(s.edits, i, i+1) }()
	return s.edits[i]
}

func (s *Service) endEdit(request *api.Edit) error {
	e := s.takeEdit(func(e *edit) bool { return e.Session == request.Session && e.Call == request.Call })
	if e == nil && request.Step == api.EditDone && request.As.Workspace != "" && safefs.Within(request.Paths[0], request.As.Workspace) {
		return fmt.Errorf("the change to %s was made, but may not be in history, since clawrund was stopped or not told beforehand; tell the user", display.Word(request.Paths[0]))
	} else if e == nil {
		return nil
	}
	defer e.release()
	status := 0
	if request.Step == api.EditFailed {
		status = 1
	}
	op, err := e.recording.Close(&status)
	if err != nil {
		return fmt.Errorf("the change is in the workspace, but not yet in history (%w); %s, and clawrun adds it when it next starts", err, remedyFor(err))
	} else if !op.Wrote {
		return nil
	}
	changes, err := s.changesOf(op)
	if err != nil {
		return err
	}
	return e.by.judgeApplied(op, changes, true)
}

// abandonEdits ends those that the agent never reported as done, as when the user has refused them.
func (s *Service) abandonEdits(wanted func(*edit) bool) (err error) {
	for e := s.takeEdit(wanted); e != nil; e = s.takeEdit(wanted) {
		e.recording.Disown("the agent never reported this edit as done, so any change may be someone else's")
		op, failure := e.recording.Close(nil)
		if failure == nil && op.Wrote {
			e.by.reviewAbandoned(op)
		}
		err = errors.Join(err, failure)
		e.release()
	}
	return err
}
