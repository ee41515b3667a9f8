package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/dbimage"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/history"
	"clawrun/snapshot/internal/ledger"
	"clawrun/snapshot/internal/trash"
	"clawrun/snapshot/internal/tree"
	"clawrun/snapshot/internal/turns"
)

const formatVersion = 1

// ErrDamaged means that content or a change list is missing from the store, or fails its check.
var ErrDamaged = blob.ErrUnavailable

// ErrReserve means that saving a command's changes would leave too little free space.
var ErrReserve = blob.ErrReserve

// Store is the history kept in one directory. It is safe for concurrent use, but
// only one process at a time may have the directory open.
type Store struct {
	dir, private string
	owners       tree.Owners
	history      *history.History[record]
	blobs        *blob.Store
	sparing      *blob.Store // This handle on the same blobs refuses to write into the reserve of free space.
	layers       *safefs.Dir
	kept         *safefs.Dir // This holds inodes that lost some of their names, for a rollback to link to.
	trash        trash.Bin
	paging       tree.Paging
	turns        turns.Queue[*Recording]

	// ledgerMu is held while the ledger's files are read or written, since operations in different workspaces can share a repository.
	ledgerMu   sync.Mutex
	refWriters ledger.Writers

	cleaning sync.WaitGroup // This counts the removals and syncs that run in the background.
	watching sync.WaitGroup // This counts the watches for late writers, which end when closing is closed.
	closing  chan struct{}
	// tending is held by a collection or a check.
	tending sync.Mutex
	// amending is held while a record is read, changed and written again.
	amending sync.Mutex
	changed  atomic.Pointer[chan struct{}]
	// beforeStep is called between the steps of every change, so tests can fail each.
	beforeStep func(step string) error
	mask       func(string) string
	envFilesOf EnvFilesOf
	images     func() []dbimage.Content
	cursors    func() []Cursor

	mu       sync.Mutex
	locked   []*Workspace
	unlocked *sync.Cond
	running  map[*layer]struct{}
}

// Open opens or creates the store in dir, and finishes what a crash interrupted.
// No change is ever applied to the directory private, even in a workspace that
// holds it. Both paths are absolute and free of symlinks.
func Open(dir, private string) (*Store, error) { return OpenWith(dir, private, nil) }

// OpenWith is Open for a store whose commands have env files.
func OpenWith(dir, private string, envFiles EnvFilesOf) (*Store, error) {
	return open(dir, private, envFiles, smallPages)
}

func open(dir, private string, envFiles EnvFilesOf, pageEverything bool) (_ *Store, err error) {
	if err := checkFormat(dir); err != nil {
		return nil, err
	}
	s := &Store{dir: dir, private: private, envFilesOf: envFiles, beforeStep: func(string) error { return nil }, running: map[*layer]struct{}{}, closing: make(chan struct{})}
	s.unlocked = sync.NewCond(&s.mu)
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if s.owners, err = tree.CurrentOwners(); err != nil {
		return nil, err
	}
	if s.layers, err = openSubdir(s.layersDir()); err != nil {
		return nil, err
	}
	if s.kept, err = openSubdir(filepath.Join(dir, "links")); err != nil {
		return nil, err
	}
	if s.blobs, err = blob.Open(filepath.Join(dir, "blobs")); err != nil {
		return nil, err
	}
	s.sparing = s.blobs
	if s.paging = pagingIn(dir); pageEverything {
		s.pageEverything()
	}
	if s.history, err = history.Open[record](dir); err != nil {
		return nil, err
	}
	return s, s.recover()
}

// warn logs a failure that no caller is waiting to hear of. step completes "could not".
func warn(step, op string, err error) {
	if err != nil {
		slog.Warn("could not "+step, "op", op, "error", err)
	}
}

func openSubdir(path string) (*safefs.Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	return safefs.Open(path)
}

func checkFormat(dir string) error {
	path := filepath.Join(dir, "format")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		return errors.Join(safefs.WriteDurably(path, fmt.Appendln(nil, formatVersion)), safefs.SyncDir(filepath.Dir(dir)))
	} else if err != nil {
		return err
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || version < 1 {
		return fmt.Errorf("%s does not hold a format number; restore it from a backup, or move the directory away to start a new history", path)
	}
	if version > formatVersion {
		return fmt.Errorf("the history in %s has format %d, and this clawrun reads up to %d; upgrade clawrun", dir, version, formatVersion)
	}
	return nil
}

func (s *Store) layersDir() string { return filepath.Join(s.dir, "layers") }

// Gaps counts the places where damage has taken records out of the journal.
func (s *Store) Gaps() int { return len(s.history.Gaps()) }

// SetReserve says how many bytes a command's changes must leave free, on a volume
// of a given size. Rollbacks and collections may use them. Call it before any command.
func (s *Store) SetReserve(reserve func(volume int64) int64) { s.sparing = s.blobs.Sparing(reserve) }

// Close waits for clean-up, syncs, and releases the store.
func (s *Store) Close() (err error) {
	select {
	case <-s.closing:
	default:
		close(s.closing)
	}
	s.watching.Wait()
	s.trash.Empty()
	s.trash.Wait()
	s.cleaning.Wait()
	if s.history != nil {
		err = s.history.Close()
	}
	if s.blobs != nil {
		s.blobs.Close()
	}
	for _, dir := range []*safefs.Dir{s.layers, s.kept} {
		if dir != nil {
			dir.Close()
		}
	}
	return err
}
