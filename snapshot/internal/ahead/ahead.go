// Package ahead does the slow parts of a commit while the command still runs: it compresses the files
// that have come to rest in the upper layers, and has the disk take them. Nothing depends on that.
// The commit still reads, hashes and syncs every file, and only finds less left to do.
package ahead

import (
	"sync"
	"time"

	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

const (
	// period is the least time between two scans, and how long a file must have been left alone.
	period        = 300 * time.Millisecond
	longestPeriod = 2 * time.Second
	// A scan is followed by a pause of this many times what its listing took.
	pauseFactor = 20
	// After this many new files, one sync of the volume is much cheaper than a write for each.
	manyFiles = 1000
)

// Layer is an upper directory, and the real one below it. Both must stay open until Stop.
type Layer struct{ Upper, Lower *safefs.Dir }

// Worker works ahead for one command. The methods of nil do nothing.
type Worker struct {
	prepared blob.Prepared
	start    *time.Timer
	stopping chan struct{}
	stopOnce sync.Once
	scanning sync.WaitGroup

	// flushing is held during a sync of the volume, and guards flushErr.
	flushing sync.Mutex
	flushErr error
}

// Start returns a worker, which costs only a timer if the command ends soon.
func Start(blobs *blob.Store, layers []Layer) *Worker {
	w := &Worker{stopping: make(chan struct{})}
	w.scanning.Add(1)
	w.start = time.AfterFunc(2*period, func() {
		defer w.scanning.Done()
		defer panics.Recover(nil)
		w.run(newScan(blobs.Preparing(&w.prepared), w.stopping), layers)
	})
	return w
}

func (w *Worker) run(s *scan, layers []Layer) {
	tops := make([]directory, len(layers))
	for pause := period; !s.ended(); {
		started, before := time.Now(), len(s.seen)
		s.restedBy, s.working = started.Add(-period), 0
		for i, layer := range layers {
			s.layer(layer, &tops[i])
		}
		if s.unflushed >= manyFiles && w.flush(layers[0].Upper) {
			s.unflushed = 0
		}
		if pause = min(2*pause, longestPeriod); len(s.seen) > before || s.restless {
			pause, s.restless = period, false
		}
		select {
		case <-w.stopping:
		case <-time.After(max(pause, pauseFactor*(time.Since(started)-s.working))):
		}
	}
}

// flush starts a sync of the volume, unless one is under way.
func (w *Worker) flush(upper *safefs.Dir) bool {
	own, err := upper.OpenDir(".")
	if err != nil {
		return false
	} else if !w.flushing.TryLock() {
		own.Close()
		return false
	}
	go func() {
		defer w.flushing.Unlock()
		defer own.Close()
		if err := own.SyncVolume(); err != nil {
			w.flushErr = err
		}
	}()
	return true
}

// Stop returns once the worker has let go of the layers.
func (w *Worker) Stop() {
	if w == nil {
		return
	}
	w.stopOnce.Do(func() {
		close(w.stopping)
		if w.start.Stop() {
			w.scanning.Done()
		}
		w.prepared.Seal()
	})
	w.scanning.Wait()
}

// Blobs returns a handle on the store that uses what has been compressed.
func (w *Worker) Blobs(blobs *blob.Store) *blob.Store {
	if w == nil {
		return blobs
	}
	return blobs.Using(&w.prepared)
}

// Flushed waits for a stopped worker's last sync, and returns the error of any. The kernel
// reports a failed write only once, so a later sync of the volume would pass.
func (w *Worker) Flushed() error {
	if w == nil {
		return nil
	}
	w.flushing.Lock()
	defer w.flushing.Unlock()
	return w.flushErr
}

// Close stops the worker, and drops what it has compressed.
func (w *Worker) Close() {
	if w != nil {
		w.Stop()
		w.prepared.Close()
	}
}
