package snapshot

import (
	"errors"
	"path"
	"slices"
	"strings"

	"clawrun/snapshot/internal/overlay"
)

// EnvFiles are the files of a root that a staged command sees with placeholders for their secrets. Their names are relative to the root.
type EnvFiles interface {
	Has(name string) bool
	// List returns the names to look for when the command begins.
	List() []string
	// Show returns what the command sees of a file.
	Show(name string, content []byte) []byte
	// Keep returns the command's edit with the real values back. After an error the changes can only be held, and not approved.
	Keep(name string, original, edited []byte) ([]byte, error)
}

// EnvFilesOf makes a root's EnvFiles from its EnvPatterns, for the command that a crash interrupted.
type EnvFilesOf func(root string, patterns []string) EnvFiles

// refuseUnkept notes the first conflict of an env file, since applying its placeholders would destroy the real values.
func (r *record) refuseUnkept(conflicts []Conflict) {
	if i := slices.IndexFunc(conflicts, Conflict.Unkept); i >= 0 {
		r.Entangled, r.Unkept = conflicts[i].Path, conflicts[i].Reason
	}
}

// Unkept reports whether the path is an env file whose real values cannot be put back into the command's edit.
func (c Conflict) Unkept() bool { return strings.HasPrefix(c.Reason, overlay.ReasonNotKept) }

// rescueEnvFiles lets an interrupted command's layer tell its edits from the copies that it was given.
func (st *Stage) rescueEnvFiles(root Root, copies map[string]*overlay.EnvCopy) error {
	if len(root.EnvPatterns) == 0 {
		return nil
	} else if st.store.envFilesOf == nil {
		return errors.New("it had env files, so the store must be opened with OpenWith")
	}
	l := st.layers[len(st.layers)-1]
	l.EnvFiles, l.EnvCopies = st.store.envFilesOf(root.Path, root.EnvPatterns), copies
	return nil
}

// Committed returns a file as the commit that is checked out has it, or nil.
func (g *Git) Committed(file string) []byte {
	if c := g.checkoutOf(path.Dir(file)); c != nil {
		return c.Committed(file[len(c.top)+1:])
	}
	return nil
}
