// Package private keeps each workspace's private layer over home: what its commands have written to dot-paths,
// which later commands see and the user does not.
//
//	KEY/files      a plain tree, laid over home
//	KEY/removed    an empty file at each path that commands have removed
//	scratch        the upper directories of running commands
package private

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"clawrun/internal/base/layerdir"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shadow"
	"clawrun/sandbox/reach"
)

// Store holds the layers of all workspaces. It is safe for concurrent use.
type Store struct {
	dir string

	mu     sync.Mutex
	layers map[Owner]*Layer
}

// Owner is whose commands share a layer.
type Owner struct{ Workspace, Profile, Home string }

// Open removes the upper directories of an earlier daemon, so call it after the history's recovery.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir, layers: map[Owner]*Layer{}}
	return s, errors.Join(safefs.RemoveTree(s.Scratch()), os.MkdirAll(s.Scratch(), 0o700))
}

// Scratch returns the directory for the upper directories of running commands.
func (s *Store) Scratch() string { return filepath.Join(s.dir, "scratch") }

// Layer is one private layer. It is safe for concurrent use.
type Layer struct {
	owner Owner
	dir   string

	mu      sync.Mutex
	exists  bool
	removed []string // The list is replaced, and never changed, since commands share it.
	version uint64

	copies, removals *shadow.Tracker
	withheld         shadow.Withheld
	used             time.Time
}

// Of returns an owner's layer, which is not on disk until something is kept in it.
func (s *Store) Of(owner Owner) *Layer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.layers[owner] == nil {
		key := sha256.Sum256([]byte(owner.Workspace + "\x00" + owner.Profile + "\x00" + owner.Home))
		l := &Layer{owner: owner, dir: filepath.Join(s.dir, fmt.Sprintf("%.8x", key))}
		l.exists, l.removed = safefs.FileType(l.files()) != 0, l.readRemoved()
		s.layers[owner] = l
	}
	return s.layers[owner]
}

func (l *Layer) files() string { return filepath.Join(l.dir, "files") }

func (l *Layer) removedDir() string { return filepath.Join(l.dir, "removed") }

// Shown returns the home that commands get.
func (l *Layer) Shown() reach.Home {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.exists {
		return reach.Home{Version: l.version}
	}
	return reach.Home{Kept: l.files(), Removed: l.removed, Version: l.version}
}

// Discard empties the layer in a directory, which no command may be using. layerdir.EmptyTrash then frees its space.
func (s *Store) Discard(dir string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.layers {
		if l.dir == dir {
			return l.discard()
		}
	}
	return layerdir.Discard(dir)
}

func (l *Layer) discard() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := layerdir.Discard(l.dir); err != nil {
		return err
	}
	if l.copies != nil {
		l.copies.Close()
		l.removals.Close()
	}
	l.exists, l.removed, l.copies, l.removals = false, nil, nil, nil
	l.version++
	return nil
}
