package fleet

import (
	"cmp"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/intent"
)

// Log lists the operations that a query selects, newest first, from the machines that device names, or from all for "".
// A relative path starts from each operation's workspace.
func (f *Fleet) Log(query api.Log, device string) (ops []api.Operation, err error) {
	err = f.mending(func() error {
		devices, err := f.named(device)
		if err == nil && query.Run != "" {
			query.Run, devices, err = f.findRun(query.Run, devices)
		}
		if err == nil {
			ops, err = f.list(selection{Log: query}, devices)
		}
		return err
	})
	return ops, err
}

// selection is a query whose run is a whole name.
type selection struct {
	api.Log
	inSomeRun bool
}

// hit is an operation that was selected.
type hit struct {
	started, recorded int64
	op                *api.Operation
	contents          string
}

func newestFirst(a, b hit) int {
	return cmp.Or(cmp.Compare(b.started, a.started), cmp.Compare(b.recorded, a.recorded))
}

// list opens the devices from the latest active on, and stops once the rest are too old to be among the results.
func (f *Fleet) list(s selection, devices []*device) ([]api.Operation, error) {
	devices = slices.DeleteFunc(devices, func(d *device) bool { return !s.mayMatch(d) })
	slices.SortStableFunc(devices, func(a, b *device) int { return cmp.Compare(b.LastStart, a.LastStart) })
	var hits []hit
	for batch := range slices.Chunk(devices, 2*runtime.GOMAXPROCS(0)) {
		var oldest *hit
		if len(hits) == s.Limit {
			if s.Limit == 0 || batch[0].LastStart < hits[s.Limit-1].started {
				break
			}
			oldest = &hits[s.Limit-1]
		}
		found, err := gather(batch, func(d *device) ([]hit, error) { return f.search(s, d, oldest) })
		if err != nil {
			return nil, err
		}
		if hits = append(hits, found...); s.Limit >= 0 {
			slices.SortStableFunc(hits, newestFirst)
			hits = hits[:min(len(hits), s.Limit)]
		}
	}
	slices.SortStableFunc(hits, newestFirst)
	ops := make([]api.Operation, len(hits))
	for i, h := range hits {
		if ops[i] = *h.op; h.contents != "" {
			f.patches[h.op.DeviceID+h.op.ID] = h.contents
		}
	}
	return ops, nil
}

// gather searches devices in parallel, and joins the results in their order.
func gather[T any](devices []*device, search func(*device) ([]T, error)) ([]T, error) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	found := make([][]T, len(devices))
	for i, d := range devices {
		group.Go(func() (err error) {
			found[i], err = search(d)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(found...), err
}

// search returns a device's newest matches, as far as they come before oldest, if that is set.
func (f *Fleet) search(s selection, d *device, oldest *hit) (hits []hit, _ error) {
	t, err := f.table(d, s.User, s.Run)
	if err != nil {
		return nil, err
	}
	var rows []*row
	for i := len(t.rows) - 1; i >= 0; i-- {
		if r := &t.rows[i]; s.matchesRow(r) && (oldest == nil || newestFirst(r.hit(), *oldest) < 0) {
			rows = append(rows, r)
		}
	}
	slices.SortStableFunc(rows, func(a, b *row) int { return newestFirst(a.hit(), b.hit()) })
	for _, r := range rows {
		if len(hits) == s.Limit {
			break
		}
		record, err := t.record(r)
		if err != nil {
			return nil, err
		}
		if h := r.hit(); s.matches(&record.Operation) {
			h.op = new(forReading(record.Operation))
			h.op.Changes, h.contents = nil, record.Contents
			hits = append(hits, h)
		}
	}
	return hits, nil
}

func (r *row) hit() hit { return hit{started: r.Started, recorded: r.Recorded} }

func (s *selection) inTime(started, ended int64) bool {
	return (s.Since.IsZero() || ended >= s.Since.UnixMilli()) && (s.Until.IsZero() || started < s.Until.UnixMilli())
}

func (s *selection) mayMatch(d *device) bool {
	return (!s.Held || len(d.Held) > 0) && s.inTime(d.FirstStart, d.LastEnd)
}

func (s *selection) matchesRow(r *row) bool {
	wanted := listed
	switch {
	case s.Held:
		wanted = held
	case s.All:
		wanted = 0
	case s.Run != "":
		wanted = listedInRun
	}
	return r.Marks&wanted == wanted && s.inTime(r.Started, r.Ended) && (s.User == "" || r.User == s.User) && (s.Run == "" || r.Run == s.Run) &&
		(!s.inSomeRun || r.Run != "") && (s.Risk == "" || r.Risk >= intent.Level(s.Risk).Rank())
}

// matches applies the filters that need the whole record.
func (s *selection) matches(op *api.Operation) bool {
	if s.Deleted && op.Summary.Deleted == 0 && !slices.ContainsFunc(op.Changes, loses) {
		return false
	}
	if len(s.Paths) > 0 && !slices.ContainsFunc(op.Changes, func(c api.Change) bool { return (!s.Deleted || loses(c)) && s.touches(op, c) }) {
		return false
	}
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), strings.ToLower(s.Text)) }
	return s.Text == "" || slices.ContainsFunc([]string{op.Command, strings.Join(op.Argv, " "), op.Intent, op.Request}, has) ||
		slices.ContainsFunc(op.Changes, func(c api.Change) bool { return c.Database != "" && has(c.Path) })
}

func loses(c api.Change) bool {
	return c.Change == "deleted" || c.RowsBefore != nil && c.RowsAfter != nil && *c.RowsAfter < *c.RowsBefore
}

func (s *selection) touches(op *api.Operation, c api.Change) bool {
	absolute := func(name string) string {
		if path.IsAbs(name) {
			return path.Clean(name)
		}
		return path.Join(op.Workspace, name)
	}
	return slices.ContainsFunc(s.Paths, func(p api.Path) bool {
		if c.Database != "" {
			return c.Path == p.Written
		}
		top := absolute(p.Written)
		return safefs.Within(absolute(c.Path), top) || c.From != "" && safefs.Within(absolute(c.From), top)
	})
}
