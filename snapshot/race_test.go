package snapshot

import (
	"errors"
	"os"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/treedump"
)

// Whenever someone writes to a path that is about to go, their write stays.
func TestSweepWriterRacingACommit(t *testing.T) {
	s := scenarios["commit by moving"]
	_, _, steps := s.trees(t)
	for raceAt := 2; raceAt <= steps; raceAt++ {
		r, step, wrote := s.start(t), 0, false
		r.store.beforeStep = func(string) error {
			if step++; step == raceAt {
				wrote = os.WriteFile(r.workspace()+"/gone/deep/late", nil, 0o644) == nil
			}
			return nil
		}
		err := s.change(r)
		_, missing := os.Stat(r.workspace() + "/gone/deep/late")
		if _, refused := errors.AsType[*ConflictError](err); refused != wrote || wrote && missing != nil {
			t.Fatalf("step %d: the write succeeded: %t; the commit: %v; the file: %v", raceAt, wrote, err, missing)
		}
	}
}

// A directory swapped for a symlink at any step never leads a change out of the workspace.
func TestSweepSymlinkSwappedInDuringAChange(t *testing.T) {
	for name, s := range scenarios {
		if s.id == "" {
			continue
		}
		_, _, steps := s.trees(t)
		for swapAt := 1; swapAt <= steps; swapAt += stride() {
			r, step, outside := s.start(t), 0, ""
			r.store.beforeStep = func(string) error {
				if step++; step == swapAt {
					r.shell(r.dir, "cp -a ws/kept outside; mv ws/kept moved-away; ln -s ../outside ws/kept")
					outside = must(treedump.Describe(r.dir+"/outside", treedump.Exact))
				}
				return nil
			}
			_ = s.change(r)
			if difference := treedump.Difference(outside, must(treedump.Describe(r.dir+"/outside", treedump.Exact))); difference != "" {
				t.Fatalf("%s, step %d:\n%s", name, swapAt, difference)
			}
		}
	}
}

// The same, with the two exchanged as fast as the kernel allows, so also within the steps.
func TestSweepSymlinkExchangedAllTheWhile(t *testing.T) {
	exchanges := 0
	for _, s := range scenarios {
		for round := 0; round < 20 && s.id != ""; round++ {
			r := s.start(t)
			r.shell(r.dir, "cp -a ws/kept outside; ln -s ../outside ws/decoy")
			outside := must(treedump.Describe(r.dir+"/outside", treedump.Exact))
			var over atomic.Bool
			step, ended := 0, make(chan struct{})
			r.store.beforeStep = func(string) error {
				if step++; step == 2+round/2 {
					go func() {
						defer close(ended)
						for ; !over.Load(); exchanges++ {
							_ = unix.Renameat2(unix.AT_FDCWD, r.workspace()+"/kept", unix.AT_FDCWD, r.workspace()+"/decoy", unix.RENAME_EXCHANGE)
						}
					}()
				}
				return nil
			}
			_ = s.change(r)
			over.Store(true)
			<-ended
			if difference := treedump.Difference(outside, must(treedump.Describe(r.dir+"/outside", treedump.Exact))); difference != "" {
				t.Fatal(difference)
			}
		}
	}
	if t.Log(exchanges, "exchanges"); exchanges < 1000 {
		t.Error("that is too few to tell")
	}
}
