package snapshot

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

// ledger is the facts about provenance that must outlast the operations that they come from.
// It is an append-only set of hashes, since a commit that a command made stays so for good.
type ledger struct {
	dir   string
	facts map[fact]bool
	added []byte
	read  int64 // how much of the file is in facts
}

const factSize = 16

type fact [factSize]byte

func factOf(words ...string) fact {
	sum := blob.Sum([]byte(strings.Join(words, "\x00")))
	return fact(sum[:factSize])
}

// confinedFact says that a confined command made a commit, fetched it, or was the first to put it on a ref.
func confinedFact(commit string) fact { return factOf("confined", commit) }

// fileFact says that a guarded path has had this content.
func fileFact(absolute string, mode uint32, data []byte) fact {
	return factOf("file", absolute, fmt.Sprintf("%o", mode), string(data))
}

// openLedger reads the facts. Where there are none yet, isNew is true.
func (s *Store) openLedger() (l *ledger, isNew bool, err error) {
	l = &ledger{dir: filepath.Join(s.dir, "provenance"), facts: map[fact]bool{}}
	err = l.refresh()
	if isNew = errors.Is(err, fs.ErrNotExist); isNew {
		err = errors.Join(os.MkdirAll(l.dir, 0o700), safefs.SyncDir(s.dir))
	}
	return l, isNew, err
}

// refresh takes in what other operations have added.
func (l *ledger) refresh() error {
	file, err := os.Open(l.factsPath())
	if err != nil {
		return err
	}
	data, err := io.ReadAll(io.NewSectionReader(file, l.read, math.MaxInt64-l.read))
	for ; len(data) >= factSize; data, l.read = data[factSize:], l.read+factSize {
		l.facts[fact(data)] = true
	}
	return errors.Join(err, file.Close())
}

func (l *ledger) factsPath() string { return filepath.Join(l.dir, "facts") }

func (l *ledger) add(f fact) {
	if !l.facts[f] {
		l.facts[f], l.added = true, append(l.added, f[:]...)
	}
}

// create makes the file with the facts so far, all at once, since its presence says that they are complete.
func (l *ledger) create() error {
	defer func() { l.added = nil }()
	return safefs.WriteDurably(l.factsPath(), l.added)
}

// flush makes the added facts durable.
func (l *ledger) flush() error {
	if len(l.added) == 0 {
		return nil
	}
	file, err := os.OpenFile(l.factsPath(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = file.WriteAt(l.added, size-size%factSize) // over what a crash has left of a fact
	}
	l.added = nil
	return errors.Join(err, file.Sync(), file.Close())
}

// repoState is what the ledger keeps for one git directory.
type repoState struct {
	// Tips are commits that the user's branches have been at, oldest first.
	Tips []string `cbor:"1,keyasint,omitempty"`
	// Writers are the live commands that may have moved a ref which the ledger has not seen yet.
	Writers []string `cbor:"2,keyasint,omitempty"`

	stored []byte
}

func (l *ledger) statePath(gitDir string) string {
	return filepath.Join(l.dir, fmt.Sprintf("%x", factOf("repository", gitDir)))
}

func (l *ledger) state(gitDir string) (state repoState, err error) {
	if state.stored, err = os.ReadFile(l.statePath(gitDir)); errors.Is(err, fs.ErrNotExist) {
		return state, nil
	} else if err == nil && tree.Decoding.Unmarshal(state.stored, &state) != nil {
		// The damaged file may have named a live command, so the repository is treated as after a lost one.
		state = repoState{Writers: []string{"unknown"}}
	}
	return state, err
}

// save writes a state that has changed, after the facts that it rests on.
func (l *ledger) save(gitDir string, state repoState) error {
	data, err := tree.Encoding.Marshal(state)
	if err = errors.Join(err, l.flush()); err != nil || bytes.Equal(data, state.stored) || state.stored == nil && len(state.Tips)+len(state.Writers) == 0 {
		return err
	}
	return safefs.WriteDurably(l.statePath(gitDir), data)
}
