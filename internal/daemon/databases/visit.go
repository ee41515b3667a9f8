package databases

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/format/dbimage"
	"clawrun/snapshot"
)

// visit is one command's use of one database. Its exported fields outlive a crash.
type visit struct {
	Command Command          `cbor:"1,keyasint"`
	Changes []dbimage.Change `cbor:"2,keyasint,omitempty"`

	// session is nil once the command has gone without all its changes being recorded.
	session *Session
	// spoke is set by any traffic since the last image, and waiting counts the connections that await an answer.
	spoke   atomic.Bool
	waiting atomic.Int32
	// unread means that the database could not be read after the command had used it.
	unread bool
}

// Command is what a record needs to say of a command that is gone.
type Command struct {
	ID        string   `cbor:"1,keyasint"`
	Workspace string   `cbor:"2,keyasint,omitempty"`
	Dir       string   `cbor:"3,keyasint,omitempty"`
	Argv      []string `cbor:"4,keyasint,omitempty"`
	Line      string   `cbor:"5,keyasint,omitempty"`
	Run       string   `cbor:"6,keyasint,omitempty"`
}

func (v *visit) serves() bool { return v.session != nil && v.session.Serves() }

func (v *visit) isActive() bool { return v.spoke.Load() || v.waiting.Load() > 0 }

func (v *visit) takeActivity() bool { return v.spoke.Swap(false) || v.waiting.Load() > 0 }

func (v *visit) add(change dbimage.Change) {
	if len(change.Pairs)+len(change.Uncovered) > 0 {
		v.Changes = append(v.Changes, change)
	}
}

// traffic returns the function that is told of one connection's bytes.
func (d *database) traffic(v *visit) func(sent bool) {
	var waits atomic.Bool
	return func(sent bool) {
		if sent && !v.isActive() {
			d.passOverOthers()
		}
		if v.spoke.Store(true); waits.Swap(sent) == sent {
			return
		} else if sent {
			v.waiting.Add(1)
		} else {
			v.waiting.Add(-1)
		}
	}
}

// passOverOthers comes before a command that has been quiet speaks again, so that it is not given what others wrote meanwhile.
// It waits only a moment for the lock, whose holder may be waiting for the transaction that these very bytes would end.
func (d *database) passOverOthers() {
	const patience = 20 * time.Millisecond
	for began := time.Now(); !d.mu.TryLock(); time.Sleep(time.Millisecond) {
		if time.Since(began) > patience {
			return
		}
	}
	defer d.mu.Unlock()
	if !d.service.isBehind(d.key) && !d.service.InProduction(d.url) {
		_ = d.refresh(0, nil) // The command's next checkpoint reports the failure.
	}
}

func (d *database) leave(v *visit) error {
	d.visits = slices.DeleteFunc(d.visits, func(other *visit) bool { return other == v })
	return d.saveVisits()
}

// silenceUnsettled keeps what clawrun itself may have committed, just before an interruption, from being taken for a command's.
func (d *database) silenceUnsettled() {
	if changesAny(d.service.Store.Databases().Unsettled(), d.key) {
		for _, v := range d.visits {
			v.spoke.Store(false)
		}
	}
}

// recordAbandoned makes an operation of what each command that is gone has left unrecorded.
func (d *database) recordAbandoned() (err error) {
	const reason = "it has what changed in the database from when that command connected until clawrun could look again, whoever wrote it"
	for _, v := range slices.Clone(d.visits) {
		if v.session != nil {
			continue
		}
		// A crash may have come just after the command's own operation was journaled.
		v.Changes = d.service.Store.Databases().Unrecorded(v.Changes)
		if c := v.Command; dbimage.Changed(v.Changes) {
			op, failure := d.service.Store.Databases().Note(snapshot.Operation{
				ID: api.NewID(), Kind: snapshot.KindCommand, SplitFrom: c.ID, Workspace: c.Workspace, Dir: c.Dir, Argv: c.Argv, Line: c.Line, Run: c.Run, User: d.service.Account,
			}, v.Changes, reason)
			if failure != nil {
				return errors.Join(err, failure)
			}
			d.service.Tell(c.Workspace, fmt.Sprintf("the database %[1]s was changed by %[2]s, which was not seen to its end; those changes stay, and `rollback %[3]s` takes them back", d.url.Name, c.ID, op.ID))
		}
		err = errors.Join(err, d.leave(v))
	}
	return err
}
