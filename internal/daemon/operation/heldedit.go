package operation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/broker/guest"
	"clawrun/internal/format/fileedit"
	"clawrun/profiles"
	"clawrun/sandbox/command"
	"clawrun/snapshot"
)

// inHome reports whether a path is one of the user's own in home, outside the roots, that a command can see.
func (c *Confinement) inHome(absolute string) bool {
	view, home := c.Plan.Sandbox.Files, c.lease.Home()
	return home != "" && safefs.Within(absolute, home) && !c.Obstacles().Hides(absolute) && !safefs.MatchesAbove(c.Memory(), absolute) &&
		!safefs.WithinAny(absolute, slices.Concat(view.Roots, view.Caches, c.service.Sealed))
}

// HowToHold says how a change to a path that an edit tool may not write can be held for approval. It returns "" if there is no way.
func (c *Confinement) HowToHold(absolute string) string {
	switch {
	case !c.inHome(absolute):
		return ""
	case c.Plan.Profile.Filesystem.Outside == profiles.Hold:
		return "make the change with a shell command, which is then held for the user to approve"
	}
	return `the change would be held for approval if the user chose filesystem.outside = "hold", as the profile default does`
}

// HoldsEdit reports whether an edit changes home outside the roots, and nothing but that and the roots.
func (c *Confinement) HoldsEdit(changes []fileedit.Change) bool {
	paths := fileedit.Paths(changes)
	return c.Plan.Profile.Filesystem.Outside == profiles.Hold && slices.ContainsFunc(paths, c.inHome) && !slices.ContainsFunc(paths, func(name string) bool {
		return !c.inHome(name) && (!safefs.WithinAny(name, c.Plan.Sandbox.Files.Roots) || safefs.MatchesAbove(c.hidden(), name))
	})
}

// HoldEdit makes an edit in the place of an agent's tool, as a staged command. It sees, and is held, as any command is.
// The tool itself must not run, so the result is always a failure, whose message tells the model what became of the edit.
func (c *Confinement) HoldEdit(tool string, changes []fileedit.Change) *api.Failure {
	s := c.service
	s.holdingEdit.Lock()
	defer s.holdingEdit.Unlock()
	earlier, theirs := c.heldEdits(fileedit.Paths(changes))
	reply, problem, err := c.runEdit(tool, append(theirs, changes...))
	held := slices.ContainsFunc(s.Store.Held(), func(op snapshot.Operation) bool { return op.ID == c.Request.ID })
	if problem != "" {
		if held {
			_, _ = s.Store.Reject(c.Request.ID) // If this fails, half an edit waits for a user who sees its diff.
		}
		if len(earlier) > 0 {
			problem += " (the edits held as " + strings.Join(earlier, " and ") + " count as made)"
		}
		return api.Fail(api.Denied, "refused %s, since %s; correct the call, or make the change with a shell command, which is then held for the user to approve", tool, problem)
	}
	outcome := &api.Failure{Kind: api.Held}
	var lines []string
	switch {
	case err != nil:
		outcome = api.AsFailure(err)
		lines = append(lines, outcome.Message)
	case reply.Ran.Operation.Summary != api.Summary{}:
		lines = append(lines, "applied the part in the workspace as "+c.Request.ID)
	case len(reply.Notes) == 0:
		lines = append(lines, "nothing needs approval, since the real file is already as this edit would leave it")
	}
	if held || err == nil {
		for _, id := range earlier {
			if _, err := s.Store.Supersede(id, replacedBy(c.Request.ID)); err == nil {
				lines = append(lines, "this edit includes and replaces "+id)
			}
		}
	}
	if lines = append(lines, reply.Notes...); outcome.Kind == api.Held && (err != nil || len(reply.Notes) > 0) {
		lines = append(lines, "do not repeat this edit: further ones build on it, though your tools read the old content until it is approved")
	}
	outcome.Message = strings.Join(lines, "; ")
	return outcome
}

// runEdit also returns why the edit could not be made, if that is known.
func (c *Confinement) runEdit(tool string, changes []fileedit.Change) (reply api.Reply, problem string, err error) {
	const patience = 40 * time.Second // A hook gives up soon after.
	encoded, err := cbor.Marshal(changes)
	if err != nil {
		return reply, "", err
	}
	input, passedInput, err := memoryFile(encoded)
	if err != nil {
		return reply, "", err
	}
	defer func() { _ = input.Close() }()
	output, passedOutput, err := memoryFile(nil)
	if err != nil {
		return reply, "", errors.Join(err, unix.Close(passedInput))
	}
	defer func() { _ = output.Close() }()

	request, paths := *c.Request, fileedit.Paths(changes)
	request.Timeout, request.Command = patience, command.Spec{
		Argv: append([]string{guest.Edit.Path()}, paths...), Env: request.Command.Env, Dir: request.Command.Dir, Umask: request.Command.Umask,
		Files: []command.File{{FD: 0}, {FD: 1, Source: command.Null}, {FD: 2}},
	}
	signals := make(chan syscall.Signal)
	close(signals)
	reply, err = c.service.Run(context.Background(), &request, Caller{
		PID: c.Plan.Sandbox.Caller, Passed: []int{passedInput, passedOutput}, Signals: signals, edit: append([]string{tool}, paths...),
		Stopped: func() {}, BrokeredCall: func(*api.BrokeredCall, []int) {}, Notify: func([]string, *api.Operation) {}, Send: func(api.Reply) error { return nil },
		Detach: func() (context.Context, func()) { return context.Background(), func() {} },
	})
	said, _ := io.ReadAll(io.NewSectionReader(output, 0, 4096))
	if problem = strings.TrimPrefix(strings.TrimSpace(string(said)), "clawrun: "); problem == "" && err == nil && reply.Ran.Code != 0 {
		problem = strings.Join(append(reply.Notes, fmt.Sprintf("the edit ended with status %d", reply.Ran.Code)), ", and ")
	}
	return reply, problem, err
}

// memoryFile returns a file with this content, and a second descriptor of it for a command.
func memoryFile(content []byte) (file *os.File, passed int, err error) {
	fd, err := unix.MemfdCreate("edit", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, 0, err
	}
	file = os.NewFile(uintptr(fd), "edit")
	if _, err = file.WriteAt(content, 0); err == nil {
		passed, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, passed, nil
}

// heldEdits returns the workspace's held edits of any of these files, and the changes that make them again.
// Those that were split off are left out, since a command sees them in its private layer.
func (c *Confinement) heldEdits(paths []string) (ids []string, changes []fileedit.Change) {
	isEdit := func(op snapshot.Operation) bool { return op.Kind == snapshot.KindEdit && op.SplitFrom == "" }
	for op, held := range (&Judge{Confinement: c}).holdsHere(isEdit) {
		again := c.redo(held)
		overlaps := func(others []string) bool {
			return slices.ContainsFunc(fileedit.Paths(again), func(name string) bool { return slices.Contains(others, name) })
		}
		if overlaps(paths) && !overlaps(fileedit.Paths(changes)) && c.HoldsEdit(again) {
			ids, changes = append(ids, op.ID), append(changes, again...)
		}
	}
	return ids, changes
}

// redo returns the changes that have the effects of a held edit. It returns nil if they would overwrite a later change, or show credentials.
func (c *Confinement) redo(held snapshot.ChangeSet) (changes []fileedit.Change) {
	_, redacted := c.lease.Withheld()
	absolute := func(name string) string {
		if strings.HasPrefix(name, "/") {
			return name
		}
		return c.Request.Workspace + "/" + name
	}
	for effect := range held.Effects() {
		name := absolute(effect.Path)
		if effect.After.Mode()&unix.S_IFMT == unix.S_IFDIR {
			continue
		} else if effect.From != "" || slices.Contains(redacted, name) || !isStill(name, effect.Before) {
			return nil
		}
		change := fileedit.Change{Action: fileedit.Delete, Path: name}
		if effect.After.Mode() != 0 {
			var content bytes.Buffer
			if effect.After.Copy(&content) != nil {
				return nil
			}
			change.Action, change.Content = fileedit.Write, content.Bytes()
		}
		changes = append(changes, change)
	}
	return changes
}

func isStill(absolute string, version snapshot.Version) bool {
	if version.Mode() == 0 {
		return safefs.FileType(absolute) == 0
	}
	var content bytes.Buffer
	now, err := readSetting(absolute)
	return err == nil && version.Copy(&content) == nil && bytes.Equal(now.content, content.Bytes())
}

// holdEdit answers the hook before an edit that the agent's read-only home would fail. It returns nil if the tool is to run after all.
func (a *Agent) holdEdit(event *api.Hook) error {
	for i, change := range event.Changes {
		if event.Changes[i].Path = safefs.Resolve("/"+change.Path, safefs.FileType).Path; change.MoveTo != "" {
			event.Changes[i].MoveTo = safefs.Resolve("/"+change.MoveTo, safefs.FileType).Path
		}
	}
	c, err := a.service.Confine(a.Pin(&api.Run{ID: api.NewID(), Command: a.Request.Command}), a.caller.PID)
	if err != nil {
		return err
	}
	defer c.Release()
	if !c.HoldsEdit(event.Changes) {
		return nil
	}
	failure := a.Announced(api.Reply{Failure: c.HoldEdit(event.Tool, event.Changes)}).Failure
	failure.Kind = api.Denied // This kind stops the tool.
	return failure
}
