package databases

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
	"clawrun/internal/format/dbimage"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// visit is one command's use of one database. Its exported fields outlive a crash.
type visit struct {
	Command Command          `cbor:"1,keyasint"`
	Changes []dbimage.Change `cbor:"2,keyasint,omitempty"`
	// Replaced is the change that the last one took in. It counts again if a crash came before the new image was saved.
	Replaced *dbimage.Change `cbor:"3,keyasint,omitempty"`

	// session is nil once the command has gone without all its changes being recorded.
	session *Session
	// spoke is set by any traffic since the last image, and waiting counts the connections that await an answer.
	spoke   atomic.Bool
	waiting atomic.Int32
	// open counts its connections, and closes grows whenever it is left with none or makes another.
	open, closes atomic.Int32
	// asking counts the waiting connections that have had an answer before. One that is not relayed never has.
	asking atomic.Int32
	// outlasts means that the server was still at work when the command ended, and lingers that it is even now.
	outlasts bool
	lingers  atomic.Bool
	// collected is set while an operation is being made of its changes.
	collected bool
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

// give adds to a command's changes what has changed since the image. If its last change still stands, the two become one, so that it is judged by its net effect.
func (d *database) give(v *visit, now *dbimage.Image) {
	var uncovered []string
	before := d.image
	v.Replaced = nil
	if last := len(v.Changes) - 1; last >= 0 && !v.collected && before.Shows(v.Changes[last]) {
		before, uncovered = before.With(v.Changes[last].Inverse()), v.Changes[last].Uncovered
		v.Changes, v.Replaced = v.Changes[:last], new(v.Changes[last])
	}
	change := dbimage.Diff(d.key, before, now)
	d.seen = max(d.seen+1, time.Now().UnixNano())
	change.Seen = d.seen
	change.Uncovered = slices.Compact(slices.Sorted(slices.Values(append(change.Uncovered, uncovered...))))
	if len(change.Pairs)+len(change.Uncovered) > 0 {
		v.Changes = append(v.Changes, change)
	}
}

// traffic returns the function that is told of one connection's bytes.
func (d *database) traffic(v *visit) func(reach.Traffic) {
	var waits, open, answered, asks atomic.Bool
	return func(event reach.Traffic) {
		sent := event == reach.Sent
		if sent && !v.isActive() {
			d.passOverOthers()
		}
		v.spoke.Store(true)
		count(&v.waiting, &waits, sent)
		answered.CompareAndSwap(false, event == reach.Received)
		if count(&v.asking, &asks, sent && answered.Load()); v.lingers.Load() {
			d.stopLingering(v)
		}
		if count(&v.open, &open, event != reach.Closed); event == reach.Closed && v.open.Load() == 0 {
			d.lookWhenGone(v)
		}
	}
}

// count keeps a total of the flags that are set.
func count(total *atomic.Int32, flag *atomic.Bool, set bool) {
	if flag.Swap(set) == set {
		return
	}
	if set {
		total.Add(1)
	} else {
		total.Add(-1)
	}
}

// quietTime is how long a command has had no connection when its writes are taken to be over.
const quietTime = 200 * time.Millisecond

// lookWhenGone takes an image soon after a command's last connection has closed, so that it is not given what others write while it runs on.
// An open connection may hold locks, and reading beside those could deadlock it.
func (d *database) lookWhenGone(v *visit) {
	closes := v.closes.Add(1)
	time.AfterFunc(quietTime, func() {
		defer panics.Recover(nil)
		d.mu.Lock()
		defer d.mu.Unlock()
		if v.session != nil && v.closes.Load() == closes && v.open.Load() == 0 && v.isActive() {
			d.refreshUnasked(v)
		}
	})
}

func (d *database) refreshUnasked(asking *visit) {
	if !d.service.isBehind(d.key) && !d.service.InProduction(d.url) {
		_ = d.refresh(0, asking) // The command's next checkpoint reports the failure.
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
	d.refreshUnasked(nil)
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
		if v.session != nil || v.lingers.Load() {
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
