package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"clawrun/internal/base/display"
	"clawrun/internal/team/chain"
)

// These bound what a hostile writer can make a reader fetch and keep.
const (
	mostDevices     = 100_000
	mostRecords     = 5_000_000
	mostDeviceBytes = 2 << 30
)

// fetchers is how many devices are read at once.
const fetchers = 16

var errErased = errors.New("all its records are gone from the bucket, so the cached copy is now removed too")

// update is the reading of one device.
type update struct {
	*device
	version string
	listed  bool
	fault   error
}

// refresh lists the heads, and fetches the new segments of those that have changed.
func (f *Fleet) refresh() error {
	f.faults = map[string]error{}
	updates, err := f.changed()
	if err != nil || len(updates) == 0 {
		return err
	}
	var group errgroup.Group
	group.SetLimit(fetchers)
	for _, u := range updates {
		group.Go(func() error { return f.fetch(u) })
	}
	err = group.Wait()
	for _, u := range updates {
		if f.devices[u.ID] = u.device; u.fault != nil {
			f.faults[u.ID] = u.fault
		}
		if errors.Is(u.fault, errErased) || u.Head.Count+u.Announced.Count == 0 {
			delete(f.devices, u.ID)
			_, _ = os.Remove(f.rowsFile(u.ID)), os.Remove(f.recordsFile(u.ID))
		}
	}
	if err = cmp.Or(err, f.saveIndex()); err != nil {
		return f.unwritable(err)
	}
	return f.ctx.Err()
}

func (f *Fleet) changed() (updates []*update, _ error) {
	unlisted, seen := maps.Clone(f.devices), 0
	for object, err := range f.Bucket.List(f.ctx, chain.HeadsFolder, "") {
		if err != nil {
			return nil, fmt.Errorf("cannot list the machines in %s: %w", f.url, err)
		}
		if seen++; seen > mostDevices {
			f.faults["heads/"] = fmt.Errorf("it has over %d objects, and the rest were not read; remove those of machines that are gone", mostDevices)
			return updates, nil
		}
		id := strings.TrimPrefix(object.Name, chain.HeadsFolder+"/")
		delete(unlisted, id)
		switch d := f.devices[id]; {
		case !chain.IsDevice(id):
			f.faults[display.Clip(id, longestName)] = errors.New("this object in heads/ is not named after a device; remove it")
		case d == nil || d.Version == "" || d.Version != object.Version:
			updates = append(updates, &update{device: cmp.Or(d, &device{ID: id}), version: object.Version, listed: true})
		}
	}
	for _, d := range unlisted {
		updates = append(updates, &update{device: d})
	}
	return updates, nil
}

func isHex(text string) bool { return text != "" && strings.Trim(text, "0123456789abcdef") == "" }

// fetch caches a device's new segments. What is wrong with the device goes to u.fault, and only a local failure is returned.
func (f *Fleet) fetch(u *update) (local error) {
	u.Version = ""
	if u.fault = f.announce(u); u.fault != nil {
		return nil
	}
	u.fault = chain.ReadTo(f.ctx, f.Bucket, u.Head, u.Announced, func(head chain.Head, records []chain.Record) error {
		if err := checkTime(head); err != nil {
			return err
		}
		if at := slices.IndexFunc(records, func(r chain.Record) bool { return !isHex(r.Operation.ID) }); at >= 0 {
			return fmt.Errorf("record %d has no valid operation ID", head.First+uint64(at))
		}
		if head.Count > mostRecords || u.RowBytes+u.RecordBytes > mostDeviceBytes {
			return fmt.Errorf("its chain is too large to read beyond record %d", head.First)
		}
		local = f.appendSegment(u.device, head, records)
		return local
	})
	if u.fault == nil {
		u.Version = u.version
	}
	return local
}

// announce reads a device's head, and keeps it unless it contradicts the one that was seen before.
func (f *Fleet) announce(u *update) error {
	if !u.listed {
		for _, err := range f.Bucket.List(f.ctx, path.Join("devices", u.ID, "records"), "") {
			return cmp.Or(err, errors.New("its head is gone from the bucket"))
		}
		return errErased
	}
	switch head, err := chain.ReadHead(f.ctx, f.Bucket, u.ID); {
	case err != nil:
		return err
	case head.Count < u.Announced.Count:
		return fmt.Errorf("its head went backwards, from %d records to %d", u.Announced.Count, head.Count)
	case head.Count == u.Announced.Count && head.Count > 0 && head.Hash != u.Announced.Hash:
		return fmt.Errorf("it has signed two different chains of %d records", head.Count)
	default:
		if err = checkTime(head); err == nil {
			u.Announced = head
		}
		return err
	}
}

// checkTime refuses a time that Go reads but cannot write, since the index could then not be saved.
func checkTime(head chain.Head) error {
	if _, err := head.Signed.MarshalJSON(); err != nil {
		return errors.New("it has signed an impossible time")
	}
	return nil
}
