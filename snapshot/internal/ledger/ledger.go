// Package ledger stores the facts about provenance that must outlast the operations that they
// come from: which commits confined commands made, and which content was the user's.
package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// Ledger is an append-only set of facts, since a commit that a command made stays so for good.
// Callers must not use the files of one store at the same time.
type Ledger struct {
	dir   string
	facts map[Fact]bool
	added []byte
	read  int64 // This many bytes of the file have been read into facts.
}

const factSize = 16

// Fact is the hash of a statement.
type Fact [factSize]byte

func factOf(words ...string) Fact {
	sum := blob.Sum([]byte(strings.Join(words, "\x00")))
	return Fact(sum[:factSize])
}

// Confined says that a confined command made a commit, fetched it, or was the first to put it on a ref.
func Confined(commit string) Fact { return factOf("confined", commit) }

// File says that a guarded path has had this content.
func File(absolute string, mode uint32, data []byte) Fact {
	return factOf("file", absolute, fmt.Sprintf("%o", mode), string(data))
}

// Open reads the facts of the store in storeDir. If there are none yet, isNew is true, and Create must follow.
func Open(storeDir string) (l *Ledger, isNew bool, err error) {
	l = &Ledger{dir: filepath.Join(storeDir, "provenance"), facts: map[Fact]bool{}}
	err = l.Refresh()
	if isNew = errors.Is(err, fs.ErrNotExist); isNew {
		err = errors.Join(os.MkdirAll(l.dir, 0o700), safefs.SyncDir(storeDir))
	}
	return l, isNew, err
}

// Refresh takes in what other operations have added.
func (l *Ledger) Refresh() error {
	file, err := os.Open(l.factsPath())
	if err != nil {
		return err
	}
	data, err := io.ReadAll(io.NewSectionReader(file, l.read, math.MaxInt64-l.read))
	for ; len(data) >= factSize; data, l.read = data[factSize:], l.read+factSize {
		l.facts[Fact(data)] = true
	}
	return errors.Join(err, file.Close())
}

func (l *Ledger) factsPath() string { return filepath.Join(l.dir, "facts") }

// Has reports whether a fact is known.
func (l *Ledger) Has(f Fact) bool { return l.facts[f] }

// Add notes a fact, which Flush makes durable.
func (l *Ledger) Add(f Fact) {
	if !l.facts[f] {
		l.facts[f], l.added = true, append(l.added, f[:]...)
	}
}

// Create makes the file with the facts so far, all at once, since its presence says that they are complete.
func (l *Ledger) Create() error {
	defer func() { l.added = nil }()
	return safefs.WriteDurably(l.factsPath(), l.added)
}

// Flush makes the added facts durable.
func (l *Ledger) Flush() error {
	if len(l.added) == 0 {
		return nil
	}
	file, err := os.OpenFile(l.factsPath(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = file.WriteAt(l.added, size-size%factSize) // This overwrites any partial fact that a crash has left.
	}
	l.added = nil
	return errors.Join(err, file.Sync(), file.Close())
}

// Repo is what the ledger keeps for one git directory.
type Repo struct {
	// Tips are commits that the user's branches have been at, oldest first.
	Tips []string `cbor:"1,keyasint,omitempty"`
	// Writers are the live commands that may have moved a ref which the ledger has not seen yet.
	Writers []string `cbor:"2,keyasint,omitempty"`

	stored []byte
}

func (l *Ledger) statePath(gitDir string) string {
	return filepath.Join(l.dir, fmt.Sprintf("%x", factOf("repository", gitDir)))
}

// Repo returns the state of a git directory.
func (l *Ledger) Repo(gitDir string) (state Repo, err error) {
	if state.stored, err = os.ReadFile(l.statePath(gitDir)); errors.Is(err, fs.ErrNotExist) {
		return state, nil
	} else if err == nil && tree.Decoding.Unmarshal(state.stored, &state) != nil {
		// The damaged file may have named a live command, so assume that an unknown one has moved refs.
		state = Repo{Writers: []string{"unknown"}}
	}
	return state, err
}

// Save writes a state that has changed, after the facts that it rests on.
func (l *Ledger) Save(gitDir string, state Repo) error {
	data, err := tree.Encoding.Marshal(state)
	if err = errors.Join(err, l.Flush()); err != nil || bytes.Equal(data, state.stored) || state.stored == nil && len(state.Tips)+len(state.Writers) == 0 {
		return err
	}
	return safefs.WriteDurably(l.statePath(gitDir), data)
}
