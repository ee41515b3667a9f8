package fleet

import (
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/team/chain"
)

// Find returns the latest record of the operation whose ID has a prefix, on the machines that named names, or on any for "".
func (f *Fleet) Find(prefix, named string) (record chain.Record, err error) {
	err = f.mending(func() error {
		devices, err := f.named(named)
		if err != nil {
			return err
		}
		found, err := gather(devices, func(d *device) ([]chain.Record, error) { return f.withPrefix(d, prefix) })
		switch {
		case err != nil:
			return err
		case len(found) == 0:
			return api.Fail(api.UnknownID, "no synced operation has the ID %q; `clawrun log --from %s` lists the IDs", prefix, display.Word(f.url))
		case len(found) > 1:
			a, b := found[0].Operation, found[1].Operation
			return api.Fail(api.UnknownID, "several operations match %q, %s on %s and %s on %s among them; give more digits, or --device with a machine's ID",
				prefix, a.ID, f.devices[a.DeviceID].fullName(), b.ID, f.devices[b.DeviceID].fullName())
		}
		record = found[0]
		return nil
	})
	return record, err
}

// withPrefix returns up to two records, which is enough to tell that a prefix is ambiguous.
func (f *Fleet) withPrefix(d *device, prefix string) (found []chain.Record, _ error) {
	t, err := f.table(d, prefix)
	if err != nil {
		return nil, err
	}
	for i := range t.rows {
		if r := &t.rows[i]; prefix != "" && len(found) < 2 && strings.HasPrefix(r.ID, prefix) {
			record, err := t.record(r)
			if err != nil {
				return nil, err
			}
			found = append(found, record)
		}
	}
	return found, nil
}

// Show is Find for an operation that is to be printed.
func (f *Fleet) Show(prefix, device string) (api.Operation, error) {
	record, err := f.Find(prefix, device)
	f.patches[record.Operation.DeviceID+record.Operation.ID] = record.Contents
	return forReading(record.Operation), err
}

// forReading escapes the fields that printers take to be clawrun's own words, and fills in those that JSON does not carry.
func forReading(op api.Operation) api.Operation {
	op.State, op.Job = display.Harmless(op.State), display.Harmless(op.Job)
	counts := map[string]*int{"added": &op.Files.Added, "modified": &op.Files.Modified, "deleted": &op.Files.Deleted, "renamed": &op.Files.Renamed, "metadata": &op.Files.Metadata}
	const mostPlaces = 3
	for i, c := range op.Changes {
		op.Changes[i].Change = display.Harmless(c.Change)
		if c.Database != "" && len(op.Tables) <= api.MostTables {
			op.Tables = append(op.Tables, c)
		}
		if count := counts[c.Change]; count != nil && len(op.Git) > 0 && !op.Covers(c) {
			*count++
		}
		switch {
		case c.Database != "" || len(op.Places) > mostPlaces || op.Covers(c):
		case len(op.Places) == mostPlaces:
			op.Places = append(op.Places, "...")
		default:
			op.Places = append(op.Places, c.Path)
		}
	}
	return op
}

// Patch returns the patch of an operation from Show or Log, once it has the hash that its machine signed.
func (f *Fleet) Patch(op api.Operation) ([]byte, error) {
	if hash := f.patches[op.DeviceID+op.ID]; hash != "" {
		return chain.ReadContents(f.ctx, f.Bucket, op.DeviceID, hash)
	} else if op.Summary == (api.Summary{}) {
		return nil, nil
	}
	return nil, api.Fail(api.Expired, "the patch of %[1]s was not synced, or was too large; run `clawrun diff %[1]s` on its machine, %[2]s, which must sync with --contents to share later ones",
		op.ID, display.Word(op.Device))
}

// Run returns the name of the run with a prefix, or of the latest for "", and the ID of the machine that it ran on.
func (f *Fleet) Run(prefix, named string) (run, id string, err error) {
	err = f.mending(func() error {
		devices, err := f.named(named)
		if err != nil {
			return err
		}
		if prefix == "" {
			ops, err := f.list(selection{api.Log{Limit: 1, All: true}, true}, devices)
			if err == nil && len(ops) == 0 {
				return api.Fail(api.UnknownID, "no agent's run has been synced. An agent's hooks begin runs, and so does CLAWRUN_RUN")
			} else if err == nil {
				run, id = ops[0].Run, ops[0].DeviceID
			}
			return err
		}
		if run, devices, err = f.findRun(prefix, devices); err != nil {
			return err
		} else if len(devices) > 1 {
			return api.Fail(api.UnknownID, "several machines have the run %q, %s and %s among them; choose one with --device", prefix, devices[0].fullName(), devices[1].fullName())
		}
		id = devices[0].ID
		return nil
	})
	return run, id, err
}

// findRun returns the run with this name, or else the one whose name starts with it, and the devices that have it.
func (f *Fleet) findRun(prefix string, devices []*device) (run string, owners []*device, _ error) {
	type place struct {
		run    string
		device *device
	}
	places, err := gather(devices, func(d *device) (found []place, _ error) {
		t, err := f.table(d, prefix)
		if err != nil {
			return nil, err
		}
		seen := map[string]bool{}
		for i := range t.rows {
			if name := t.rows[i].Run; strings.HasPrefix(name, prefix) && !seen[name] {
				seen[name], found = true, append(found, place{name, d})
			}
		}
		return found, nil
	})
	if err != nil {
		return "", nil, err
	} else if len(places) == 0 {
		return "", nil, api.Fail(api.UnknownID, "no synced operation is of the run %q; `clawrun log --from %s` shows the runs", prefix, display.Word(f.url))
	}
	if run = places[0].run; slices.ContainsFunc(places, func(p place) bool { return p.run == prefix }) {
		run = prefix
	}
	for _, p := range places {
		if p.run == run {
			owners = append(owners, p.device)
		} else if run != prefix {
			return "", nil, api.Fail(api.UnknownID, "several runs match %q (%s and %s among them); give more of the name", prefix, display.Word(display.Clip(run, longestName)), display.Word(display.Clip(p.run, longestName)))
		}
	}
	return run, owners, nil
}
