// Package panics contains a panic to the request that caused it, so that it does not end the daemon and all its jobs.
package panics

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
)

// Error is a panic that was contained. Its stack is in the log.
type Error struct{ Value string }

func (e *Error) Error() string {
	return "clawrun ran into a bug of its own (" + e.Value + "), which `clawrun report` describes for its developers"
}

var occurred atomic.Bool

// Occurred reports whether this process has contained a panic.
func Occurred() bool { return occurred.Load() }

// Recover must be deferred. It logs a panic and stores it in err, unless err is nil.
func Recover(err *error) {
	value := recover()
	if value == nil {
		return
	}
	occurred.Store(true)
	contained := &Error{Value: fmt.Sprint(value)}
	slog.Error("contained a panic", "panic", contained.Value, "stack", string(debug.Stack()))
	if err != nil {
		*err = contained
	}
}

// Catch calls work, and returns its panic as an *Error.
func Catch(work func() error) (err error) {
	defer Recover(&err)
	return work()
}

// Go starts a goroutine whose panic ends that goroutine alone.
func Go(work func()) {
	go func() {
		defer Recover(nil)
		work()
	}()
}
