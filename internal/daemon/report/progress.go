package report

import (
	"sync"
	"time"

	"clawrun/internal/api"
	"clawrun/snapshot"
)

// Progress reports on work that takes over a second, until stop has returned.
func Progress(progress *snapshot.Progress, tell func(api.Progress)) (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer
	stopped := false
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(time.Second, func() {
		mu.Lock()
		defer mu.Unlock()
		if !stopped {
			step, done, total := progress.Read()
			tell(api.Progress{Step: step, Done: done, Total: total})
			timer.Reset(200 * time.Millisecond)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		timer.Stop()
	}
}
