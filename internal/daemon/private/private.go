// Package private keeps each workspace's private layer over home: what its commands have written to dot-paths,
// which later commands see and the user does not.
//
//	KEY/files      a plain tree, laid over home
//	KEY/removed    the absolute paths that commands have removed, each ended by a NUL
//	scratch        the upper directories of running commands
package private

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"clawrun/internal/base/safefs"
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
}

// Of returns an owner's layer, which is not on disk until something is kept in it.
func (s *Store) Of(owner Owner) *Layer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.layers[owner] == nil {
		key := sha256.Sum256([]byte(owner.Workspace + "\x00" + owner.Profile + "\x00" + owner.Home))
		l := &Layer{owner: owner, dir: filepath.Join(s.dir, fmt.Sprintf("%.8x", key))}
		listed, _ := os.ReadFile(l.removedFile()) // A missing list is an empty one.
		l.exists, l.removed = safefs.FileType(l.files()) != 0, strings.FieldsFunc(string(listed), func(char rune) bool { return char == 0 })
		s.layers[owner] = l
	}
	return s.layers[owner]
}

func (l *Layer) files() string { return filepath.Join(l.dir, "files") }

func (l *Layer) removedFile() string { return filepath.Join(l.dir, "removed") }

// Shown returns the home that commands get.
func (l *Layer) Shown() reach.Home {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.exists {
		return reach.Home{Version: l.version}
	}
	return reach.Home{Kept: l.files(), Removed: l.removed, Version: l.version}
}

// setRemoved stores the fewest of the paths that cover them all.
func (l *Layer) setRemoved(paths []string) error {
	listed := map[string]bool{}
	for _, name := range paths {
		listed[name] = true
	}
	var fewest []string
	for name := range listed {
		covered := false
		for dir := filepath.Dir(name); dir != "/" && !covered; dir = filepath.Dir(dir) {
			covered = listed[dir]
		}
		if !covered {
			fewest = append(fewest, name)
		}
	}
	if slices.Sort(fewest); slices.Equal(fewest, l.removed) {
		return nil
	}
	l.removed = fewest
	return safefs.WriteDurably(l.removedFile(), []byte(strings.Join(fewest, "\x00")+"\x00"))
}
