package databases

import (
	"log/slog"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
)

// A server finishes a statement although its client was killed, as by a timeout. Such a command's visit lingers until the answer comes.

// AwaitAnswers comes before a command's last Collect. It returns a line for each database whose server is still at work for the command.
func (s *Session) AwaitAnswers() (notes []string) {
	const patience = 500 * time.Millisecond
	began := time.Now()
	for d, v := range s.visited() {
		for v.asking.Load() > 0 && time.Since(began) < patience {
			time.Sleep(200 * time.Microsecond)
		}
		if v.outlasts = v.asking.Load() > 0; v.outlasts {
			notes = append(notes, "the database "+d.url.Name+" is still running a statement of the command's; what that changes is not judged, and becomes an operation of its own")
		}
	}
	return notes
}

// stopLingering records what the server did after the command's end, once it has answered.
func (d *database) stopLingering(v *visit) {
	if v.asking.Load() > 0 || !v.lingers.CompareAndSwap(true, false) {
		return
	}
	d.service.behind.Store(d.key, true)
	panics.Go(func() {
		locked := d.service.Lock([]string{d.key}, api.Login{})
		defer locked.Unlock()
		if _, err := locked.Current(d.key); err != nil {
			slog.Warn("could not read a database after a command's last statement", "op", v.Command.ID, "error", err)
		}
	})
}
