package chain

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/team/bucket"
)

// These bound a report, and the memory that a check takes.
const (
	maxDeviceProblems = 1000
	maxProblems       = 5000
	maxWarnings       = 100
	checkedAtOnce     = 8
)

// Checker verifies a whole bucket.
type Checker struct {
	Bucket bucket.Bucket
	// Dir remembers the heads that a check has found sound at URL.
	Dir, URL string
	// Writers are the directories of this machine's writers, which remember the heads that they sent and witnessed.
	Writers []string
	// Cached are more heads that this machine has verified, and Cache is where it keeps them.
	Cached []Head
	Cache  string
	// Device, if set, chooses the devices that have it as their name or at the start of their ID.
	Device string
	// Authorities, if set, are those that the stamps must come from.
	Authorities *x509.CertPool
	// Signers, if not nil, is an allowed_signers file that must admit each device.
	Signers []byte

	admitted signers
}

// Check returns an error only if it could not look. What it finds is in the result.
func (c Checker) Check(ctx context.Context) (api.TeamChecked, error) {
	c.admitted = parseSigners(c.Signers)
	devices, strays, err := c.discover(ctx)
	if err != nil {
		return api.TeamChecked{}, err
	}
	result := api.TeamChecked{StampsVerified: c.Authorities != nil, SignersChecked: c.Signers != nil, Devices: []api.DeviceChecked{}}
	var all findings
	var mutex sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(checkedAtOnce)
	for _, id := range slices.Sorted(maps.Keys(devices)) {
		d := devices[id]
		delete(devices, id)
		group.Go(func() error {
			if chosen, err := d.check(ctx); !chosen || err != nil {
				return err
			}
			mutex.Lock()
			defer mutex.Unlock()
			if all.merge(d.findings); d.Key != "" || !d.OK {
				result.Devices, result.Records = append(result.Devices, d.DeviceChecked), result.Records+d.Records
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return api.TeamChecked{}, err
	}
	if c.Device == "" {
		all.merge(strays)
	} else if len(result.Devices) == 0 {
		return api.TeamChecked{}, api.Fail(api.UnknownID, "the record has no device %s; leave out --device to list them", display.Word(c.Device))
	}
	slices.SortFunc(result.Devices, func(a, b api.DeviceChecked) int { return strings.Compare(a.Name+"\x00"+a.ID, b.Name+"\x00"+b.ID) })
	slices.SortStableFunc(all.problems, func(a, b api.TeamProblem) int { return strings.Compare(b.DeviceID, a.DeviceID) })
	slices.Sort(all.warnings)
	result.OK, result.ProblemsOmitted, result.Warnings = len(all.problems) == 0, all.omitted, all.warnings
	result.Problems = append([]api.TeamProblem{}, all.problems...)
	return result, nil
}

// discover finds each device of which the bucket or this machine has a trace, and the objects that belong to none.
func (c *Checker) discover(ctx context.Context) (devices map[string]*deviceCheck, strays findings, _ error) {
	devices = map[string]*deviceCheck{}
	device := func(id string) *deviceCheck {
		if devices[id] == nil {
			devices[id] = &deviceCheck{checker: c, DeviceChecked: api.DeviceChecked{ID: id, OK: true}}
		}
		return devices[id]
	}
	for _, head := range c.Cached {
		if IsDevice(head.Device) && head.Count > 0 {
			device(head.Device).anchor(head, "this machine's cache "+display.Word(c.Cache))
		}
	}
	for _, dir := range append([]string{c.Dir}, c.Writers...) {
		if err := c.recallAll(local(dir), device); err != nil {
			return nil, strays, err
		}
	}
	for _, top := range []string{witnessesFolder, devicesFolder, HeadsFolder} {
		for object, err := range c.Bucket.List(ctx, top, "") {
			if err != nil {
				return nil, strays, err
			}
			parts := strings.Split(object.Name, "/")
			if !belongs(parts) {
				strays.add(api.TeamProblem{Kind: api.ProblemInvalid, Object: cut(object.Name, 200), Message: "no object of a record has such a name"})
			} else if d := device(parts[1]); top == witnessesFolder || top == devicesFolder && (parts[2] == stamps || parts[2] == losses) {
				d.evidence = append(d.evidence, object.Name)
			}
		}
	}
	return devices, strays, nil
}

// recallAll gives each device the heads of it that a directory remembers.
func (c *Checker) recallAll(dir local, device func(id string) *deviceCheck) error {
	seen := dir.seen(c.URL)
	entries, err := os.ReadDir(seen)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		id, how, _ := strings.Cut(entry.Name(), ".")
		if !IsDevice(id) || !slices.Contains([]string{wasSent, wasWitnessed, wasChecked}, how) {
			continue
		}
		head, err := dir.recall(c.URL, id, how)
		if err != nil {
			return err
		} else if device(id).anchor(head.Head, "this machine's "+display.Word(filepath.Join(seen, entry.Name()))); how == wasChecked {
			device(id).checked = head.Count
		}
	}
	return nil
}

// belongs reports whether the parts of a name are those of an object that clawrun writes.
func belongs(parts []string) bool {
	switch {
	case len(parts) < 2 || !IsDevice(parts[1]):
		return false
	case parts[0] == HeadsFolder:
		return len(parts) == 2
	case parts[0] == witnessesFolder:
		return len(parts) == 3 && IsDevice(parts[2])
	case len(parts) != 4:
		return false
	case parts[2] == records || parts[2] == stamps:
		_, ok := numberOf(strings.Join(parts, "/"), parts[1], parts[2])
		return ok
	}
	return parts[2] == losses || parts[2] == contents && isHex(parts[3], 64)
}

// reachable tells a store that has gone away from one object that it refuses.
func (c *Checker) reachable(ctx context.Context) error {
	for _, err := range c.Bucket.List(ctx, HeadsFolder, "") {
		return err
	}
	return ctx.Err()
}

// findings is a bounded list of what is wrong.
type findings struct {
	problems []api.TeamProblem
	omitted  int
	warnings []string
}

func (f *findings) add(problem api.TeamProblem) {
	if len(f.problems) < maxDeviceProblems {
		f.problems = append(f.problems, problem)
	} else {
		f.omitted++
	}
}

func (f *findings) warn(format string, args ...any) {
	if len(f.warnings) < maxWarnings {
		f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
	}
}

func (f *findings) merge(other findings) {
	fits := min(len(other.problems), maxProblems-len(f.problems))
	f.problems = append(f.problems, other.problems[:fits]...)
	f.omitted += other.omitted + len(other.problems) - fits
	for _, warning := range other.warnings {
		f.warn("%s", warning)
	}
}
