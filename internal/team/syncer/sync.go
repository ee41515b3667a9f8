package syncer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/statedir"
	"clawrun/internal/policy/ceiling"
	"clawrun/internal/team/bucket"
	"clawrun/internal/team/chain"
	"clawrun/internal/team/devicekey"
	"clawrun/internal/team/remote"
)

// Machine is what a sync needs of this machine.
type Machine struct {
	Home statedir.Dir
	// Settings is the user's file of settings, and UID is their ID.
	Settings string
	UID      int
	Getenv   func(string) string
	// Ask makes a request of the daemon.
	Ask func(api.Request) (api.Reply, error)
}

// Sync appends what is new to the chain, applies the leads' answers, and sends what the bucket lacks.
func (m Machine) Sync(ctx context.Context, asked api.Sync) (api.Synced, error) {
	set, err := m.settings(asked)
	switch {
	case err != nil:
		return api.Synced{}, err
	case set.URL == "" && set.FixedURL:
		return api.Synced{}, api.Fail(api.Denied, "%s sets sync.url to \"\", so this machine's records stay here; only an administrator can change that", ceiling.Path)
	case set.URL == "":
		return api.Synced{}, api.Fail(api.Misused, "sync needs a URL, such as s3://BUCKET/PREFIX or file:///DIR; give one, or set url under [sync] in %s", m.Settings)
	}
	return m.sync(ctx, set)
}

func (m Machine) settings(asked api.Sync) (ceiling.Sync, error) {
	set, err := ceiling.LoadSync(m.Settings)
	if err != nil {
		return set, err
	}
	return resolve(m.Home, set, asked)
}

// run is one sync, which has the turn.
type run struct {
	Machine
	set    ceiling.Sync
	state  state
	writer *chain.Writer
	// pseudonyms is nil unless the records are anonymized.
	pseudonyms *pseudonyms
	result     api.Synced
}

func (m Machine) sync(ctx context.Context, set ceiling.Sync) (api.Synced, error) {
	// Credentials that are missing must not keep records from being appended, but a mistyped URL gets no chain.
	store, unopened := bucket.Open(set.URL, m.Getenv)
	r := &run{Machine: m, set: set, state: stateOf(m.Home, set.URL, set.Anonymize)}
	if configured, _ := m.settings(api.Sync{}); unopened != nil && !r.state.exists() && configured.URL != set.URL {
		return api.Synced{}, unopened
	}
	turn, err := r.state.lock(ctx)
	if err != nil {
		return api.Synced{}, fmt.Errorf("cannot begin to sync: %w", err)
	}
	defer func() { _ = turn.Close() }()
	status := &r.result.SyncStatus
	*status = r.state.status()
	status.URL, status.Anonymized, status.State = set.URL, set.Anonymize, string(r.state)
	err = r.withWriter(func() error {
		if err := r.appendNew(ctx); err != nil {
			return err
		}
		err := unopened
		if err == nil {
			err = r.exchange(ctx, store)
		}
		if err != nil {
			return fmt.Errorf("cannot sync (%w); the records are kept here, and the next sync sends them", err)
		}
		return nil
	})
	if status.Error = ""; err != nil {
		status.Error = err.Error()
	}
	r.warnOfOtherChain()
	return r.result, errors.Join(err, r.state.setStatus(*status))
}

func (r *run) withWriter(use func() error) (err error) {
	name := r.set.Device
	if r.set.Anonymize {
		if r.pseudonyms, err = r.openPseudonyms(name); err != nil {
			return err
		}
		name = r.pseudonyms.host(name)
	}
	signer, closer, err := devicekey.Open(r.set.Key, string(r.Home), r.Getenv)
	if err != nil {
		return err
	}
	defer func() { _ = closer.Close() }()
	if r.writer, err = chain.OpenWriter(string(r.state), name, signer); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.writer.Close()) }()
	r.result.Name = name
	return use()
}

// appendNew signs what has happened since the chain's cursor.
func (r *run) appendNew(ctx context.Context) error {
	for cursor, more := r.writer.Cursor(), true; more; {
		reply, err := r.Ask(api.Request{Since: &api.Since{Cursor: cursor, Patches: r.set.Contents}})
		if err = errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		cursor, more = reply.Updates.Cursor, reply.Updates.More
		var records []chain.Record
		for _, update := range reply.Updates.Updates {
			record, err := r.recordOf(update)
			if err != nil {
				return err
			}
			records = append(records, record)
		}
		if len(records) > 0 {
			if err := r.writer.Append(records, cursor); err != nil {
				return fmt.Errorf("cannot add to the chain in %s: %w", r.state, err)
			}
		}
	}
	head, status := r.writer.Head(), &r.result.SyncStatus
	if status.Device = head.Device; int(head.Count) != status.Records {
		status.Records, status.Waiting = int(head.Count), max(0, status.Waiting+int(head.Count)-status.Records)
		// It is saved now, since the network may hang until this process is killed.
		if err := r.state.setStatus(*status); err != nil {
			return err
		}
	}
	if bytes.Equal(r.state.cursor(), r.writer.Cursor()) {
		return nil
	}
	return safefs.WriteDurably(r.state.file("cursor"), r.writer.Cursor())
}

func (r *run) recordOf(update api.Update) (record chain.Record, err error) {
	record = chain.Record{Time: update.Time, Operation: update.Operation, Digest: update.Digest}
	switch {
	case r.pseudonyms != nil:
		record.Operation = r.pseudonyms.anonymize(update.Operation)
	case !r.set.Contents:
		record.Operation = withoutContents(update.Operation)
	case len(update.Patch) > 0:
		record.Contents, err = r.state.keepPatch(update.Patch)
	}
	return record, err
}

// exchange is the part of a sync that needs the bucket.
func (r *run) exchange(ctx context.Context, store bucket.Bucket) error {
	status := &r.result.SyncStatus
	var unread error
	r.result.Notes, unread = remote.Machine{
		Device: status.Device, Dir: string(r.state), Ask: r.Ask,
		Profiles: filepath.Join(filepath.Dir(r.Settings), "profiles"), Home: r.Getenv("HOME"), SearchPath: r.Getenv("PATH"),
	}.Apply(ctx, store)
	// What the answers have done goes out in the same sync.
	if err := r.appendNew(ctx); err != nil {
		return err
	}
	if err := r.sendPatches(ctx, store); err != nil {
		return err
	}
	sent, err := r.writer.Send(ctx, store, chain.Target{URL: r.set.URL, TimestampURL: r.set.TimestampURL})
	r.result.Sent, r.result.Notes = sent.Records, append(r.result.Notes, sent.Warnings...)
	if err != nil {
		status.Waiting = max(0, status.Waiting-sent.Records)
		return err
	}
	if unread != nil {
		r.result.Notes = append(r.result.Notes, fmt.Sprintf("could not read the answers for this machine (%v); the next sync tries again", unread))
	}
	status.Waiting, status.Synced = 0, time.Now().UTC().Truncate(time.Second)
	return nil
}

// warnOfOtherChain says that pseudonyms hide nothing if the same bucket has this machine's records with names too.
func (r *run) warnOfOtherChain() {
	named := stateOf(r.Home, r.set.URL, false).status()
	if !r.set.Anonymize {
		named = r.result.SyncStatus
	}
	if named.Records == 0 || !r.set.Anonymize && !stateOf(r.Home, r.set.URL, true).exists() {
		return
	}
	r.result.Notes = append(r.result.Notes, fmt.Sprintf("device %s is this machine's chain with names (records: %d, not sent: %d); while the bucket has any of them, "+
		"it shows whom the pseudonyms stand for; delete that device's objects, and then %s", named.Device, named.Records, named.Waiting, named.State))
}
