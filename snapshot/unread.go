package snapshot

import (
	"slices"
	"sync"
	"time"

	"clawrun/snapshot/internal/history"
	"clawrun/snapshot/internal/tree"
)

// clockTick is the most by which a file's change time lags the clock.
const clockTick = 10 * time.Millisecond

// period is when an operation could change files.
type period struct{ from, to tree.Time }

// explainer returns a test of whether a change time below root comes before the end of the operation id, or within a later one.
// Nobody can set that time, so it shows an outside edit that has kept the size and the modification time.
func (s *Store) explainer(id, root string) func(ctime tree.Time) bool {
	periods := sync.OnceValue(func() []period { return s.periodsSince(id, root) })
	return func(ctime tree.Time) bool {
		return slices.ContainsFunc(periods(), func(p period) bool { return !p.from.After(ctime) && !ctime.After(p.to) })
	}
}

func (s *Store) periodsSince(id, root string) (periods []period) {
	oldest := history.ParseID(id)
	for row := range s.history.NewestFirst {
		if row.Marks&notable == 0 && row.ID != oldest {
			continue
		}
		r, _, _ := s.history.Get(row.ID)
		end := timeAt(max(r.written(), r.Applied))
		if row.ID == oldest {
			return append(periods, period{to: end}) // A directory's rename leaves its files their older times.
		} else if slices.ContainsFunc(rootsOf(r.Workspace, r.otherRoots()), func(other string) bool { return overlap(root, other) }) {
			periods = append(periods, period{timeAt(r.Started - int64(clockTick)), end})
		}
	}
	return periods
}
