package snapshot

import (
	"errors"
	"fmt"
	"slices"

	"clawrun/internal/format/dbimage"
	"clawrun/snapshot/internal/history"
)

// A database and the files cannot change in one step. So the database's transaction is prepared first, then the record is written
// as unsettled and the files change, and the transaction commits last. After a crash, Settle does that last step again.

// ErrUnsettled means that an operation's files have changed, and that its database follows as soon as it can be reached.
var ErrUnsettled = errors.New("the files are changed, and the database is not yet")

// prepare opens the transaction for changes, or returns nil if there are none.
func prepare(servers dbimage.Servers, changes []dbimage.Change) (dbimage.Transaction, error) {
	if !dbimage.Changed(changes) {
		return nil, nil
	} else if servers == nil {
		return nil, errNoServers
	}
	return servers.Prepare(changes)
}

// applyWithDatabases is saveAndApply for a set that may change databases too.
func (w *Workspace) applyWithDatabases(fallback record, set ChangeSet, answer *Answer) (Applied, error) {
	transaction, err := prepare(w.servers, set.databases)
	if err != nil {
		return Applied{}, err
	} else if transaction == nil {
		return w.saveAndApply(fallback, set.parts, answer, nil)
	}
	stored, err := w.store.saveDatabases(set.databases)
	var applied Applied
	if err == nil {
		applied, err = w.saveAndApply(fallback, set.parts, answer, stored)
	}
	if err != nil {
		transaction.Abort()
		return applied, err
	}
	return applied, w.store.commitDatabases(fallback.ID, transaction)
}

// commitDatabases ends the transaction of an unsettled record.
func (s *Store) commitDatabases(id string, transaction dbimage.Transaction) error {
	if err := s.beforeStep("database commit"); err != nil {
		transaction.Abort()
		return errors.Join(ErrUnsettled, err)
	} else if err := transaction.Commit(); err != nil {
		return fmt.Errorf("%w (%w)", ErrUnsettled, err)
	}
	warn("record that a database is settled", id, s.amendSettled(id, func(*record) {})) // Settling it again finds nothing to do.
	return nil
}

func (s *Store) amendSettled(id string, amend func(*record)) error {
	s.amending.Lock()
	defer s.amending.Unlock()
	r, _ := s.record(id)
	if !r.Unsettled || r.State == StateRunning {
		return nil
	}
	r.Unsettled = false
	amend(&r)
	return s.writeDurably(r)
}

// Settle brings the databases of an unsettled operation to the side that its state stands for. If someone has changed
// them meanwhile, they stay as they are, and the record says so. After an error, the operation is still unsettled.
func (d DatabaseStore) Settle(id string, servers dbimage.Servers) error {
	s := d.store
	r, _ := s.record(id)
	changes, err := s.loadDatabases(&r)
	if err == nil {
		changes, err = rebaseDatabases(servers, changes, r.State != StateCommitted)
	}
	var transaction dbimage.Transaction
	if err == nil {
		transaction, err = prepare(servers, changes)
	}
	refused, isRefused := errors.AsType[*dbimage.RefusedError](err)
	switch _, conflicts := errors.AsType[*ConflictError](err); {
	case conflicts, isRefused && !refused.InUse:
		return s.amendSettled(id, func(r *record) {
			if r.Reason != "" {
				r.Reason += "; "
			}
			r.Reason += fmt.Sprintf("it was interrupted, and its database was left as it is, since %v", err)
		})
	case err != nil:
		return err
	case transaction == nil:
		return s.amendSettled(id, func(*record) {})
	}
	return s.commitDatabases(id, transaction)
}

// Unapplied returns the operations that become unsettled once their files have been changed, which an interruption has put off.
func (d DatabaseStore) Unapplied() []Operation {
	return slices.Collect(d.store.newestFirst(func(m history.Marks) bool { return m.Have(history.Unsettled | history.Running) }))
}

// Unrecorded returns those of a command's changes that no operation has. It may read the whole journal.
func (d DatabaseStore) Unrecorded(changes []dbimage.Change) []dbimage.Change {
	changes = slices.Clone(changes)
	for op := range d.store.newestFirst(func(m history.Marks) bool { return m.Have(history.Changes) }) {
		for _, summary := range op.Databases {
			changes = slices.DeleteFunc(changes, func(c dbimage.Change) bool { return c.URL == summary.URL && c.Seen == summary.Seen })
		}
		if len(changes) == 0 {
			break
		}
	}
	return changes
}

// madeChanges is what a command has done to databases, and is yet to be journaled.
type madeChanges struct {
	changes  []dbimage.Change
	servers  dbimage.Servers
	recorded func()
}

func (m *madeChanges) done() {
	if m.recorded != nil {
		m.recorded()
	}
	*m = madeChanges{}
}

// AddDatabases gives the next operation the changes that its command has made to databases. Unless that is committed, they are taken back.
// recorded is called once the journal has them.
func (st *Stage) AddDatabases(changes []dbimage.Change, servers dbimage.Servers, recorded func()) {
	st.made = madeChanges{changes, servers, recorded}
}

// AddDatabases is the same for a live command, whose changes stay.
func (r *Recording) AddDatabases(changes []dbimage.Change, recorded func()) {
	defer r.takeTurn().End()
	r.made = madeChanges{changes: changes, recorded: recorded}
}

// Stayed returns the operation that has the changes to databases which could not be taken back when the stage last ended, if there is one.
func (st *Stage) Stayed() (op Operation, found bool) { return st.stayed, st.stayed.ID != "" }

// takeBackDatabases prepares for a stage that is not committed. What cannot go back becomes a committed operation of its own.
func (st *Stage) takeBackDatabases() (dbimage.Transaction, error) {
	back, cause := rebaseDatabases(st.made.servers, st.made.changes, true)
	var transaction dbimage.Transaction
	if cause == nil {
		transaction, cause = prepare(st.made.servers, back)
	}
	if cause == nil {
		return transaction, nil
	}
	op := st.record.operation()
	op.ID, op.SplitFrom = randomID(), st.record.ID
	stayed, err := st.store.Databases().Note(op, st.made.changes, "it could not be taken back, since "+cause.Error())
	if err == nil {
		st.stayed = stayed
		st.made.done()
	}
	return nil, err
}

// HoldToRunAgain ends a stage as one that was held before it ran, whose approval gives the permit. What it has written is saved
// as a discarded operation, which is returned.
func (st *Stage) HoldToRunAgain(permit, reason string, verdict Verdict) (written Operation, err error) {
	own := st.record.in(StateHeld, reason)
	own.Permit, own.Verdict, own.ExitCode, own.Contacts = permit, verdict, nil, nil
	if st.Untouched() {
		st.record = own
		_, err = st.end(StateHeld, reason)
		return Operation{}, err
	}
	st.record.ID, st.record.SplitFrom, st.record.Requests = randomID(), own.ID, own.Requests.HostsOnly()
	if err = st.save(st.capture); err == nil {
		written, err = st.end(StateDiscarded, "its command is to run again from its start")
	}
	if err != nil {
		st.record.ID, st.record.SplitFrom, st.record.Requests = own.ID, "", own.Requests
		return Operation{}, err
	}
	return written, st.store.writeDurably(own)
}
