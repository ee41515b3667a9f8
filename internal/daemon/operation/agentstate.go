package operation

import (
	"fmt"
	"os"
	"path"
	"syscall"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/report"
	"clawrun/internal/daemon/statefiles"
	"clawrun/sandbox"
	"clawrun/snapshot"
)

// beginState starts keeping a whole agent's own files, or looks out for those that its start-up script makes.
func (c *execution) beginState() (end func()) {
	if c.Plan.State != nil {
		c.Plan.State.Guard(c.scope().Settings)
		c.state = statefiles.New(c.Plan.State, stateHistory{c})
		return c.state.Close
	} else if c.Request.OwnDir != "" {
		for _, other := range c.service.executions() {
			if c.Request.Origin == &other.Request.Command {
				return other.state.Expect(c.Request.OwnDir)
			}
		}
	}
	return func() {}
}

// Covers implements sandbox.Proxy.
func (g guardedRecorder) Covers(absolute string) bool {
	return g.state != nil && g.state.Covers(absolute)
}

// Perform implements sandbox.Proxy.
func (g guardedRecorder) Perform(change *sandbox.Change) (*os.File, error) {
	return g.state.Perform(change)
}

// stateHistory records and holds a whole agent's changes to its own files.
type stateHistory struct{ *execution }

// openFile is the snapshot.Watcher of one file that the agent may still be writing.
type openFile string

func (f openFile) UnderWay() []string        { return []string{string(f)} }
func (openFile) Contacts() []string          { return nil }
func (openFile) Recorded(snapshot.Operation) {}

// Record implements statefiles.History.
func (h stateHistory) Record(absolute string) (done func(), err error) {
	start := h.editOf(snapshot.ModeLive, absolute)
	recording, err := h.service.Store.Record(start, []snapshot.Root{{Path: path.Dir(absolute)}}, openFile(absolute))
	if err == nil {
		if err = recording.Write(absolute); err == nil && safefs.FileType(absolute) == syscall.S_IFREG {
			err = recording.Remove(absolute) // The file is saved as for a removal, since it may be replaced.
		}
		if err != nil {
			recording.Discard(err.Error())
		}
	}
	if err != nil {
		if safefs.FileType(path.Dir(absolute)) != syscall.S_IFDIR {
			return nil, syscall.ENOENT
		}
		h.Tell(fmt.Sprintf("refused to change %s, since it could not be saved first (%v); %s", display.Word(absolute), err, report.RemedyFor(err)))
		return nil, err
	}
	return func() {
		op, err := recording.Close(new(0))
		if err == nil && op.Wrote {
			err = h.JudgeOfEdit(report.CommandOf(start)).review(op, true)
		}
		if err != nil {
			h.Tell(err.Error())
		}
	}, nil
}

// Hold implements statefiles.History.
func (h stateHistory) Hold(absolute string, content []byte, mode uint32, what string) (string, error) {
	return h.holdContent(absolute, setting{content, mode}, "the change to "+what+" would take effect when the agent is next started outside the sandbox")
}

// Drop implements statefiles.History.
func (h stateHistory) Drop(id string) bool {
	_, err := h.service.Store.Reject(id)
	return err == nil
}

// Tell implements statefiles.History.
func (h stateHistory) Tell(line string) { h.notices.tellOnce(line) }
