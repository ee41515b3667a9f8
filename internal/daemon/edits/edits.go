// Package edits records what an agent's own file tools change, between the hook before a call and the hook after it.
package edits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/operation"
	"clawrun/internal/daemon/report"
	"clawrun/internal/daemon/tmpsync"
	"clawrun/snapshot"
)

// Service keeps the edits that have begun and not ended.
type Service struct {
	Store *snapshot.Store
	// Commands confines and judges an edit as it would a command in the same workspace.
	Commands *operation.Service

	mu    sync.Mutex
	edits []*edit
}

// edit is a call of an agent's own file tool, between its two hooks. The agent
// writes the real files itself, so it is a live operation with a known set of paths.
type edit struct {
	*api.Edit
	recording *snapshot.Recording
	release   func()
	judge     *operation.Judge
}

// editPatience is long, since an agent may be waiting for the user to allow the edit.
const editPatience = 24 * time.Hour

// UnderWay implements snapshot.Watcher.
func (e *edit) UnderWay() []string { return e.Paths }

// Contacts implements snapshot.Watcher.
func (*edit) Contacts() []string { return nil }

// Recorded implements snapshot.Watcher. The paths were judged beforehand.
func (*edit) Recorded(snapshot.Operation) {}

// Edit serves a hook. hold keeps the daemon from leaving, as operation.Caller.Detach does.
func (s *Service) Edit(request *api.Edit, callerPID int, hold func() (context.Context, func())) error {
	if request.Step == api.EditAbandoned {
		return s.abandonEdits(func(e *edit) bool { return e.Session == request.Session })
	}
	for _, names := range [][]string{request.Paths, request.Alternatives} {
		for i, name := range names {
			names[i] = safefs.Resolve(name, safefs.FileType).Path
		}
	}
	if request.Step == api.EditDone || request.Step == api.EditFailed {
		return errors.Join(s.endEdit(request), s.copyIn(request, callerPID))
	}
	c, err := s.Commands.Confine(&request.As, callerPID)
	if err != nil {
		return err
	}
	defer c.Release()
	if request.Step == api.EditRan {
		c.Tmp().AfterCommand(request.Line, request.Output, request.As.Command.Getenv("TMPDIR"))
		return nil
	}
	if err := prepare(c, request); err != nil && c.HoldsEdit(request.Changes) {
		return c.HoldEdit(request.Tool, request.Changes)
	} else if err != nil {
		return api.Fail(api.Denied, "refused %s, since %v", request.Tool, err)
	} else if request.Step != api.EditBegins {
		return nil
	}
	e, err := s.beginEdit(c, request)
	if err != nil || e == nil {
		return err
	}
	stopping, done := hold()
	waiting, cancel := context.WithTimeout(stopping, editPatience)
	e.release = func() { cancel(); done() }
	s.mu.Lock()
	s.edits = append(s.edits, e)
	s.mu.Unlock()
	context.AfterFunc(waiting, func() { _ = s.abandonEdits(func(other *edit) bool { return other == e }) }) // If this fails, the daemon's next start records the edit.
	return nil
}

// prepare checks a call's paths, and shows the tool what commands have left at those in /tmp.
func prepare(c *operation.Confinement, request *api.Edit) error {
	notes, tmp := c.Resolved(request.Notes), c.Tmp()
	for _, name := range slices.Concat(request.Paths, request.Alternatives) {
		if safefs.MatchesAbove(notes, name) {
			continue
		} else if refusal := whyNot(c, request.Step, name); refusal != "" {
			return errors.New(refusal)
		}
	}
	depth := tmpsync.Nothing
	if request.Step == api.EditReads {
		depth = tmpsync.Entries
	} else if request.Step.OnlyReads() {
		depth = tmpsync.Tree
	}
	for _, name := range request.Paths {
		if err := tmp.Show(name, depth); err != nil {
			return err
		}
	}
	return nil
}

// copyIn gives commands the files that a tool has written in /tmp.
func (s *Service) copyIn(request *api.Edit, callerPID int) error {
	if request.Step != api.EditDone || !slices.ContainsFunc(request.Paths, tmpsync.IsShared) {
		return nil
	}
	c, err := s.Commands.Confine(&request.As, callerPID)
	if err != nil {
		return err
	}
	defer c.Release()
	tmp := c.Tmp()
	for _, name := range request.Paths {
		err = errors.Join(err, tmp.EndWrite(name))
	}
	return err
}

// beginEdit saves what is at the paths. There is no edit if all are the agent's temporary files, which history leaves out.
func (s *Service) beginEdit(c *operation.Confinement, request *api.Edit) (*edit, error) {
	e, op := &edit{Edit: request}, c.Operation(snapshot.ModeLive)
	op.Kind, op.Argv, op.Removed = snapshot.KindEdit, []string{request.Tool}, nil
	roots, notes, tmp := c.LiveRoots(), c.Resolved(request.Notes), c.Tmp()
	e.Paths = slices.DeleteFunc(slices.Concat(request.Paths, request.Alternatives), func(name string) bool {
		return !safefs.MatchesAbove(c.Memory(), name) && (tmp.BeginWrite(name) || safefs.MatchesAbove(notes, name))
	})
	for _, name := range e.Paths {
		if !slices.ContainsFunc(roots, func(root snapshot.Root) bool { return safefs.Within(name, root.Path) }) {
			// The root of a memory file is the nearest directory that exists, so that a rollback also removes the new ones.
			dir := path.Dir(cmp.Or(safefs.Resolve(name, safefs.FileType).Missing, name))
			roots = append(roots, snapshot.Root{Path: dir, Transient: !safefs.MatchesAbove(c.Memory(), name)})
		}
		if !slices.Contains(request.Alternatives, name) {
			op.Argv = append(op.Argv, strings.TrimPrefix(name, c.Request.Workspace+"/"))
		}
	}
	if len(e.Paths) == 0 {
		return nil, nil
	}
	e.judge = c.JudgeOfEdit(report.CommandOf(op))
	var err error
	if e.recording, err = s.Store.Record(op, roots, e); err != nil {
		return nil, fmt.Errorf("refused %s, since %w", request.Tool, report.Unrecorded(err))
	}
	for _, name := range e.Paths {
		if err = e.recording.Write(name); err == nil && safefs.FileType(name) == unix.S_IFREG {
			err = e.recording.Remove(name) // The file is saved as for a removal, since most tools replace it and a patch may delete it.
		}
		if err != nil {
			e.recording.Discard(err.Error())
			return nil, fmt.Errorf("refused %s, since %s could not be saved first (%w); %s", request.Tool, display.Word(name), err, report.RemedyFor(err))
		}
	}
	return e, nil
}

// takeEdit removes and returns the oldest open edit that matches, or nil.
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
	if e == nil && request.Step == api.EditDone && request.As.Workspace != "" && len(request.Paths) > 0 && safefs.Within(request.Paths[0], request.As.Workspace) {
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
		return fmt.Errorf("the change is in the workspace, but not yet in history (%w); %s, and clawrun adds it when it next starts", err, report.RemedyFor(err))
	} else if !op.Wrote {
		return nil
	}
	changes, err := report.ChangesOf(s.Store, op)
	if err != nil {
		return err
	}
	return e.judge.ReviewApplied(op, changes, true)
}

// abandonEdits ends the edits that the agent never reported as done, as when the user has refused them.
func (s *Service) abandonEdits(wanted func(*edit) bool) (err error) {
	for e := s.takeEdit(wanted); e != nil; e = s.takeEdit(wanted) {
		e.recording.Disown("the agent never reported this edit as done, so any change may be someone else's")
		op, failure := e.recording.Close(nil)
		if failure == nil && op.Wrote {
			e.judge.ReviewAbandoned(op)
		}
		err = errors.Join(err, failure)
		e.release()
	}
	return err
}
