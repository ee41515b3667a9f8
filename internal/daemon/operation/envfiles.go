package operation

import (
	"bytes"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/dotenv"
	"clawrun/internal/policy/envfile"
	"clawrun/internal/policy/placeholder"
	"clawrun/snapshot"
)

// EnvFilesOf implements snapshot.EnvFilesOf.
func EnvFilesOf(root string, patterns []string) snapshot.EnvFiles {
	return envfile.Set{Workspace: root, Patterns: patterns}
}

// committedIn returns an envfile.Set's Committed. It reads each file once, so that an edit is read by the rules that it was shown by.
func (s *Service) committedIn(workspace string) func(name string) []byte {
	var mu sync.Mutex
	known := map[string][]byte{}
	return func(name string) []byte {
		mu.Lock()
		defer mu.Unlock()
		if _, read := known[name]; !read {
			git := s.Store.Git(snapshot.ChangeSet{}, false)
			defer git.Close()
			known[name] = git.Committed(path.Join(workspace, name))
		}
		return known[name]
	}
}

// stagedEnvFiles is the env files of a staged command's root.
type stagedEnvFiles struct {
	envfile.Set
	*execution
}

// addEnvFiles gives the env files to the root that holds the workspace.
func (c *execution) addEnvFiles(root *snapshot.Root) {
	set := c.Plan.EnvFiles
	if len(set.Patterns) == 0 || !safefs.Within(set.Workspace, root.Path) {
		return
	}
	set = set.From(root.Path)
	root.EnvFiles, root.EnvPatterns = stagedEnvFiles{set, c}, set.Patterns
}

// List also warns of a symlink that leads to a file which commands can read.
func (e stagedEnvFiles) List() []string {
	names := e.Set.List()
	for _, name := range names {
		if absolute := path.Join(e.Workspace, name); safefs.FileType(absolute) == unix.S_IFLNK {
			hidden, _ := e.lease.Withheld()
			target := safefs.Resolve(absolute, safefs.FileType).Path
			if safefs.FileType(target) == unix.S_IFREG && !e.isEnvFile(target) && !safefs.WithinAny(target, hidden) {
				e.notices.tellOnce(fmt.Sprintf("%s is a symlink, so commands see the real values in %s; the user can replace the link with a copy, and list that target under filesystem.hidden",
					display.Word(name), display.Word(target)))
			}
		}
	}
	return names
}

// Keep turns to the file's history for the values that it no longer has, as after `git stash -u`.
func (e stagedEnvFiles) Keep(name string, original, edited []byte) ([]byte, error) {
	return e.keep(name, original, edited, nil)
}

// keep is Keep for any command. It tries the recent versions, which history may not have yet, first.
func (e stagedEnvFiles) keep(name string, original, edited []byte, recent [][]byte) ([]byte, error) {
	kept, err := e.Set.Keep(name, original, edited)
	if err != nil || !placeholder.In(string(kept)) || bytes.Equal(kept, original) {
		return kept, err
	}
	for _, versions := range []iter.Seq[[]byte]{slices.Values(recent), e.replacedAt(path.Join(e.Workspace, name))} {
		for earlier := range versions {
			if restored, err := e.Set.Keep(name, earlier, kept); err == nil {
				kept = restored
			}
			if !placeholder.In(string(kept)) {
				return kept, nil
			}
		}
	}
	e.notePlaceholders(name)
	return kept, nil
}

// replacedAt yields the contents that the workspace's latest operations have replaced or removed at a path, newest first.
func (e stagedEnvFiles) replacedAt(absolute string) iter.Seq[[]byte] {
	const mostOperations = 200
	return func(yield func([]byte) bool) {
		read, workspace := 0, e.Request.Workspace
		for op := range e.service.Store.Notable() {
			if op.Workspace != workspace || op.State != snapshot.StateCommitted || op.Summary.Deleted+op.Summary.Modified == 0 {
				continue
			} else if read++; read > mostOperations {
				return
			}
			changes, _ := e.service.Store.Changes(op.ID) // A damaged operation has no values to give.
			for effect := range changes.Effects() {
				if effect.Path != strings.TrimPrefix(absolute, workspace+"/") || effect.Before.Mode()&unix.S_IFMT != unix.S_IFREG || effect.Before.Size() > dotenv.Largest {
					continue
				}
				var content bytes.Buffer
				if effect.Before.Copy(&content) == nil && !yield(content.Bytes()) {
					return
				}
			}
		}
	}
}

func (c *Confinement) isEnvFile(absolute string) bool {
	name, inside := strings.CutPrefix(absolute, c.Plan.EnvFiles.Workspace+"/")
	return inside && c.Plan.EnvFiles.Has(name)
}
