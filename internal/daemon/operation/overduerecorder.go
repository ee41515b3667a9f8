package operation

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
	"clawrun/sandbox"
)

// overdueRecorder keeps a live command from changing or moving away what is about to be taken back, and passes its other calls to next.
type overdueRecorder struct {
	guardedRecorder
	next sandbox.Recorder
}

// admit makes a call wait while a checkpoint is judged, and refuses it if one of its paths is then overdue.
func (o overdueRecorder) admit(isOverdue func(string) bool, call func() error, paths ...string) error {
	o.judging.RLock()
	defer o.judging.RUnlock()
	if at := slices.IndexFunc(paths, isOverdue); at >= 0 {
		o.notices.tellOnce(fmt.Sprintf("refused to change %s, since an earlier change there has yet to be taken back; close that file first", display.Word(paths[at])))
		return unix.EPERM
	}
	return call()
}

// Create implements sandbox.Recorder.
func (o overdueRecorder) Create(absolute string) error {
	return o.admit(o.judge.overdue.has, func() error { return o.next.Create(absolute) }, absolute)
}

// Write implements sandbox.Recorder.
func (o overdueRecorder) Write(absolute string) error {
	return o.admit(o.judge.overdue.has, func() error { return o.next.Write(absolute) }, absolute)
}

// Remove implements sandbox.Recorder.
func (o overdueRecorder) Remove(absolute string) error {
	return o.admit(o.judge.overdue.has, func() error { return o.next.Remove(absolute) }, absolute)
}

// Adjust implements sandbox.Recorder.
func (o overdueRecorder) Adjust(absolute string, byDescriptor bool) error {
	return o.admit(o.judge.overdue.has, func() error { return o.next.Adjust(absolute, byDescriptor) }, absolute)
}

// Link implements sandbox.Recorder.
func (o overdueRecorder) Link(source, absolute string) error {
	return o.admit(o.judge.overdue.has, func() error { return o.next.Link(source, absolute) }, source, absolute)
}

// Move implements sandbox.Recorder.
func (o overdueRecorder) Move(source, absolute string, exchange bool, rename func() error) error {
	return o.admit(o.judge.overdue.concerns, func() error { return o.next.Move(source, absolute, exchange, rename) }, source, absolute)
}
