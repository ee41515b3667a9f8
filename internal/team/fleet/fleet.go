// Package fleet reads every machine's records from a team's bucket, through a local cache.
//
//	fleet.go    opening, and rebuilding a damaged cache
//	refresh.go  fetching what is new
//	index.go    what the cache knows of each device
//	table.go    one device's rows and records on disk
//	devices.go  names and IDs of devices
//	log.go      queries
//	find.go     one operation, its patch, or one run
package fleet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/statedir"
	"clawrun/internal/team/bucket"
)

// Fleet is the verified records of one bucket, as they were when it was opened. It is not for concurrent use, but
// any number of them can share a cache.
type Fleet struct {
	Bucket bucket.Bucket

	ctx      context.Context // A query needs it if the cache has to be filled again.
	url, dir string
	devices  map[string]*device
	faults   map[string]error
	// patches has the hashes for the operations that were returned, by their device's ID and their own.
	patches map[string]string
}

// Open brings the cache of the bucket at a URL up to date. getenv has the user's AWS variables and HOME.
func Open(ctx context.Context, home statedir.Dir, url string, getenv func(string) string) (*Fleet, error) {
	objects, err := bucket.Open(url, getenv)
	if err == nil {
		home, err = home.Prepare()
	}
	if err != nil {
		return nil, err
	}
	return open(ctx, objects, url, cacheDir(home, url))
}

func cacheDir(home statedir.Dir, url string) string {
	name := sha256.Sum256([]byte(strings.TrimRight(url, "/")))
	return filepath.Join(string(home), "team", "fleet", fmt.Sprintf("%x", name[:8]))
}

func open(ctx context.Context, objects bucket.Bucket, url, dir string) (*Fleet, error) {
	f := &Fleet{Bucket: objects, ctx: ctx, url: url, dir: dir, patches: map[string]string{}}
	if err := f.locked(f.refresh); err != nil {
		return nil, err
	}
	return f, nil
}

// locked loads the index, and keeps other writers out while work runs. Queries need no lock, since tables only grow.
func (f *Fleet) locked(work func() error) error {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return f.unwritable(err)
	}
	lock, err := safefs.Lock(f.dir+".lock", 10*time.Minute)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("another clawrun has been reading %s for ten minutes; try again when it has ended", f.url)
	} else if err != nil {
		return f.unwritable(err)
	}
	defer func() { _ = lock.Close() }()
	if err := f.loadIndex(); err != nil {
		return f.unwritable(err)
	}
	return work()
}

func (f *Fleet) unwritable(cause error) error {
	return fmt.Errorf("cannot keep the cache of %s (%w); make room in %s, or remove it", f.url, cause, f.dir)
}

// errDamagedCache means that a file of the cache is not what the index says.
var errDamagedCache = errors.New("the cache is damaged")

// mending runs a query, and fills the cache again if the query finds it damaged.
func (f *Fleet) mending(query func() error) error {
	if err := query(); !errors.Is(err, errDamagedCache) {
		return err
	}
	return f.locked(func() error {
		// Another reader may have been rebuilding it.
		if err := query(); len(f.devices) > 0 && !errors.Is(err, errDamagedCache) {
			return err
		}
		for id, d := range f.devices {
			f.devices[id] = &device{ID: id, Announced: d.Announced}
		}
		if err := errors.Join(f.removeFiles(), f.saveIndex()); err != nil {
			return f.unwritable(err)
		}
		if err := f.refresh(); err != nil {
			return err
		}
		return query()
	})
}

// Warnings has a few lines on the devices that are damaged. What was verified of them is still read.
func (f *Fleet) Warnings() (lines []string) {
	const most = 5
	for _, id := range slices.Sorted(maps.Keys(f.faults)) {
		if len(lines) == most {
			lines = append(lines, fmt.Sprintf("and %d more", len(f.faults)-most))
			break
		}
		name := display.Word(display.Clip(id, longestName))
		if d := f.devices[id]; d != nil {
			name = d.fullName()
		}
		lines = append(lines, fmt.Sprintf("device %s: %s", name, display.Harmless(display.Clip(f.faults[id].Error(), 300))))
	}
	if len(lines) > 0 {
		lines = append(lines, fmt.Sprintf("operations may be missing here; `clawrun fsck --from %s` says more", display.Word(f.url)))
	}
	return lines
}
