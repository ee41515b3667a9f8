// Package steps times the steps of a command, for CLAWRUN_DEBUG.
package steps

import (
	"fmt"
	"time"
)

// Timer tells of each step as it ends, so that the last line of a command that hangs
// shows how far it got. A nil Timer does nothing. One goroutine at a time may use it.
type Timer struct {
	process string
	say     func(lines ...string)
	last    time.Time
}

// Start begins the first step of a process.
func Start(process string, say func(lines ...string)) *Timer {
	return &Timer{process: process, say: say, last: time.Now()}
}

// Done ends a step, and begins the next.
func (t *Timer) Done(step string) {
	if t == nil {
		return
	}
	t.say(fmt.Sprintf("debug: %9.2f ms  %s: %s", time.Since(t.last).Seconds()*1000, t.process, step))
	t.last = time.Now()
}
