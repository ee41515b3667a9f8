package snapshot

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"time"

	"clawrun/internal/format/exchange"
	"clawrun/snapshot/internal/tree"
)

// jobFile, in a layer's directory, holds the record of a command whose changes
// come as several operations. Recovery finds the open one by it.
const jobFile = "job"

// job hands out the records of one command's operations.
type job struct {
	store          *Store
	first          record
	begun          bool // The command's first operation has been written.
	lastCheckpoint int64
	contacts       func() []string
	label          *record // The label is set if the segments are an agent's edits.
	// told is what the last operation left that is not undone. isLine means that the open segment is a line of a shell, after which the contacts start afresh.
	told   []string
	isLine bool
	// requests returns the new ones, and unwritten has those of them that no operation has yet.
	requests  func() exchange.List
	unwritten exchange.List
}

func (j *job) path() string { return path.Join(j.store.layersDir(), j.first.ID, jobFile) }

func (j *job) persist() error {
	encoded, err := tree.Encoding.Marshal(j.first)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(path.Dir(j.path()), 0o700), os.WriteFile(j.path(), encoded, 0o600))
}

func (s *Store) hasJob(name string) bool {
	_, err := s.layers.Stat(name + "/" + jobFile)
	return err == nil
}

// loadJob returns the job whose layer this is, if it is one.
func (s *Store) loadJob(name string) (job, bool) {
	j := job{store: s, first: record{ID: name}}
	encoded, err := os.ReadFile(j.path())
	if err != nil || tree.Decoding.Unmarshal(encoded, &j.first) != nil || j.first.ID != name {
		return j, false
	}
	j.loadLabel()
	written, _ := s.record(name)
	j.begun, j.lastCheckpoint = written.State != StateRunning && written.ID != "" || written.Applying, time.Now().UnixNano()
	return j, true
}

func randomID() string { return fmt.Sprintf("%012x", rand.Uint64()>>16) }

// next returns the record for the changes since the last checkpoint.
func (j *job) next(argv []string, exitCode *int) record {
	r := j.first
	if j.begun {
		r.ID, r.Job, r.Started, r.Removed = randomID(), j.first.ID, j.lastCheckpoint, nil
		r.Verdict = Verdict{}
	}
	if j.isLine = argv != nil; j.isLine {
		r.Argv, r.Line, r.Job = argv, "", ""
	}
	if r.ExitCode = exitCode; j.contacts != nil {
		r.Contacts = j.contacts()
	}
	if j.requests != nil {
		j.unwritten = j.unwritten.With(j.requests())
	}
	r.Requests = j.unwritten
	r.stopClock()
	return r
}

// write journals an ended segment, unless it is an empty one in the middle of a
// command, and has reached nothing new. That command's exit status goes to its first operation too.
func (j *job) write(r record, empty, last bool) (Operation, error) {
	isFirst := r.ID == j.first.ID
	if empty && r.State == StateCommitted && (r.Job != "" || isFirst && r.ExitCode == nil && !last) && !j.isNews(r, last) {
		return Operation{}, j.noteExit(r)
	}
	write := j.store.writeDurably
	if empty {
		write = j.store.write
	}
	if err := write(r); err != nil {
		return Operation{}, err
	}
	return r.operation(), j.advance(r)
}

// advance follows a segment whose record has been written.
func (j *job) advance(r record) error {
	j.begun, j.lastCheckpoint, j.unwritten = true, time.Now().UnixNano(), exchange.List{}
	if j.told = nil; !j.isLine {
		j.told = r.notUndone()
	}
	return j.noteExit(r)
}

func (j *job) noteExit(r record) error {
	if r.Job == "" || r.ExitCode == nil {
		return nil
	}
	j.store.amending.Lock()
	defer j.store.amending.Unlock()
	first, _ := j.store.record(j.first.ID)
	if first.ID == "" || first.ExitCode != nil || first.Applying {
		return nil
	}
	// A shell's contacts start afresh with each line, so the last segment may lack the first's.
	earlier := slices.DeleteFunc(slices.Clone(first.Contacts), func(known string) bool { return slices.Contains(r.Contacts, known) })
	first.ExitCode, first.Contacts = r.ExitCode, slices.Concat(earlier, r.Contacts)
	first.Requests = first.Requests.With(r.Requests.HostsOnly())
	for _, database := range r.Databases {
		first.noteConnected([]string{database.URL})
	}
	first.stopClock()
	return j.store.write(first)
}
