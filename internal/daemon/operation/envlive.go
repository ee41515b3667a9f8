package operation

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/dotenv"
	"clawrun/internal/policy/envfile"
	"clawrun/sandbox"
)

// envRedactor shows a live command the workspace's env files with placeholders.
type envRedactor struct {
	files  envfile.Set
	hidden []string
	tell   func(line string)
	// staged warns of symlinks, and finds values in history, as it does for a staged command.
	staged stagedEnvFiles

	mu sync.Mutex
	// earlier has the latest versions of each file that the command has changed, newest first.
	// A program may empty or remove a file, and then write it again with the placeholders that it read.
	earlier map[string][][]byte
}

// envRedactor returns nil if the profile has no env files, so that no more calls are trapped.
func (c *execution) envRedactor() sandbox.Redactor {
	if len(c.Plan.EnvFiles.Patterns) == 0 {
		return nil
	}
	return &envRedactor{files: c.Plan.EnvFiles, hidden: c.hidden(), tell: c.notices.tellOnce, staged: stagedEnvFiles{c.Plan.EnvFiles, c}, earlier: map[string][][]byte{}}
}

func (r *envRedactor) name(absolute string) string {
	return strings.TrimPrefix(absolute, r.files.Workspace+"/")
}

// Paths implements sandbox.Redactor.
func (r *envRedactor) Paths() (paths []string) {
	for _, name := range r.staged.List() {
		if absolute := path.Join(r.files.Workspace, name); r.Has(absolute) && safefs.FileType(absolute) == unix.S_IFREG {
			paths = append(paths, absolute)
		}
	}
	return paths
}

// Has implements sandbox.Redactor. A file that is also hidden stays hidden.
func (r *envRedactor) Has(absolute string) bool {
	return safefs.Within(absolute, r.files.Workspace) && r.files.Has(r.name(absolute)) && !safefs.MatchesAbove(r.hidden, absolute)
}

// Show implements sandbox.Redactor.
func (r *envRedactor) Show(absolute string, content []byte) []byte {
	return r.files.Show(r.name(absolute), content)
}

// Keep implements sandbox.Redactor.
func (r *envRedactor) Keep(absolute string, original, edited []byte) ([]byte, error) {
	const mostVersions = 8
	r.mu.Lock()
	defer r.mu.Unlock()
	name, versions := r.name(absolute), r.earlier[absolute]
	kept, err := r.staged.keep(name, original, edited, versions)
	if !bytes.Equal(r.files.Show(name, original), original) && !slices.ContainsFunc(versions, func(version []byte) bool { return bytes.Equal(version, original) }) {
		r.earlier[absolute] = append([][]byte{original}, versions[:min(len(versions), mostVersions-1)]...)
	}
	return kept, err
}

// Failed implements sandbox.Redactor.
func (r *envRedactor) Failed(absolute string, cause error) {
	switch name := display.Word(r.name(absolute)); {
	case errors.Is(cause, sandbox.ErrReveals):
		r.tell(fmt.Sprintf("refused to move or link %s, since an env file's secrets could be read under the other name; a copy of it has placeholders, and the user can move it outside clawrun", name))
	case errors.As(cause, new(unix.Errno)):
		r.tell(fmt.Sprintf("the change to %s was not saved (%v); make it again in a command of its own", name, cause))
	default:
		r.tell(fmt.Sprintf("the change to %s was not saved, since %v", name, cause))
	}
}

// EnvSecrets returns the env files, at or below a path, that commands do not see as they are.
func (c *Confinement) EnvSecrets(absolute string) (paths []string) {
	files := c.Plan.EnvFiles
	for _, name := range files.List() {
		file := path.Join(files.Workspace, name)
		if !safefs.Within(file, absolute) || safefs.FileType(file) != unix.S_IFREG {
			continue
		}
		if content, err := readEnvFile(file); err != nil || !bytes.Equal(files.Show(name, content), content) {
			paths = append(paths, file)
		}
	}
	return paths
}

// readEnvFile reads enough of a file to tell that it is too large to be shown.
func readEnvFile(absolute string) ([]byte, error) {
	file, err := safefs.OpenRegular(absolute)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, dotenv.Largest+1))
}
