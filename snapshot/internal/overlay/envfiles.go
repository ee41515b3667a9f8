package overlay

import (
	"bytes"
	"errors"
	"io"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// EnvFiles is as in package snapshot.
type EnvFiles interface {
	Has(name string) bool
	List() []string
	Show(name string, content []byte) []byte
	Keep(name string, original, edited []byte) ([]byte, error)
}

// EnvCopy describes what the upper had at an env file's path when the command began. Its struct tags are part of the store format.
type EnvCopy struct {
	// Mode is 0 for a whiteout.
	Mode  uint32    `cbor:"1,keyasint,omitempty"`
	Mtime tree.Time `cbor:"2,keyasint"`
	Sum   blob.ID   `cbor:"3,keyasint"`

	entry    *tree.Entry // This and original are nil after a crash.
	original []byte
	changed  bool
}

// ReasonNotKept starts the conflict of an env file whose real values cannot be put back into the command's edit.
const ReasonNotKept = "cannot be changed like that: "

// mostEnvBytes is how much of an env file is read.
const mostEnvBytes = 1 << 20

func readEnvFile(root *safefs.Dir, name string) ([]byte, error) {
	cursor := root.Cursor()
	defer cursor.Close()
	file, err := cursor.Open(name, unix.S_IFREG)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, 0, mostEnvBytes))
}

// seedEnvFiles puts a copy with placeholders over each env file, and returns their paths.
func (l *Layer) seedEnvFiles(own *tree.Entry) (names []string, err error) {
	if l.EnvFiles == nil {
		return nil, nil
	}
	l.EnvCopies, l.envDirs = map[string]*EnvCopy{}, map[string]*tree.Entry{}
	lower := l.Lower.Cursor()
	defer lower.Close()
	for _, name := range l.EnvFiles.List() {
		if safefs.WithinAny(name, l.Covered) || safefs.MatchesAbove(l.Hidden, name) {
			continue
		}
		entry, err := l.Owners.DescribePath(lower, name)
		switch {
		case errors.Is(err, unix.EACCES):
			err = nil
		case err != nil:
		case entry.IsFile():
			err = l.copyEnvFile(name, entry, own)
		case entry == nil && !strings.Contains(name, "/"): // The host may make the file while the command runs.
			l.EnvCopies[name], err = &EnvCopy{}, l.Upper.Mknod(name, unix.S_IFCHR, 0)
		}
		if err != nil {
			return nil, err
		} else if l.EnvCopies[name] != nil {
			names = append(names, name)
		}
	}
	return names, nil
}

func (l *Layer) copyEnvFile(name string, entry, own *tree.Entry) error {
	original, err := readEnvFile(l.Lower, name)
	if errors.Is(err, unix.EACCES) || safefs.IsMissing(err) {
		return nil // The command cannot read it either.
	} else if err != nil {
		return err
	}
	parent, err := l.Upper.MkdirAll(path.Dir(name))
	if err != nil {
		return err
	}
	defer parent.Close()
	file, err := parent.Create(path.Base(name))
	if err != nil {
		return err
	}
	defer file.Close()
	if entry.Foreign { // The copy cannot have that owner.
		entry.UID, entry.GID, entry.Rare, entry.Foreign = own.UID, own.GID, nil, false
	}
	shown := l.EnvFiles.Show(name, original)
	if _, err := file.WriteAt(shown, 0); err != nil {
		return err
	} else if err := l.Owners.Restore(file, entry); err != nil {
		return err
	}
	made, err := l.Owners.Describe(parent, path.Base(name))
	if made == nil {
		return errors.Join(err, unix.ENOENT)
	}
	l.EnvCopies[name] = &EnvCopy{Mode: made.Mode, Mtime: made.Mtime, Sum: blob.Sum(shown), entry: made, original: original}
	return nil
}

// isUntouchedEnvFile reports whether an upper entry is still what the command was given. Its ctime could not tell, since a link moves that, and a quick write may not.
func (w *walk) isUntouchedEnvFile(v view, name string, entry *tree.Entry) bool {
	given := w.EnvCopies[name]
	if given == nil || given.changed {
		return false
	}
	same := given.Mode == 0 && isWhiteout(entry)
	if entry.IsFile() && entry.Mode == given.Mode && entry.Mtime == given.Mtime {
		now := *entry
		w.takeMarks(&now)
		content, err := readEnvFile(w.Upper, name)
		same = err == nil && blob.Sum(content) == given.Sum && (given.entry == nil || given.entry.SameAttributes(&now))
	}
	given.changed = !same || v.underPath != v.path
	return !given.changed
}

// noteEnvDirs remembers the upper's directories that hold copies of env files.
func (l *Layer) noteEnvDirs(copies []string) (err error) {
	upper := l.Upper.Cursor()
	defer upper.Close()
	for _, name := range copies {
		for dir := path.Dir(name); dir != tree.Root && err == nil; dir = path.Dir(dir) {
			l.envDirs[dir], err = l.Owners.DescribePath(upper, dir)
		}
	}
	return err
}

// takeAsCopiedUp treats such a directory like one that the overlay has copied, and reports whether the command has left it alone.
func (w *walk) takeAsCopiedUp(c *candidate) (untouched bool) {
	given := w.envDirs[c.Path]
	if given == nil || !c.After.IsDir() || c.After.Seen.Inode != given.Seen.Inode || c.marks.opaque || c.marks.renamed {
		return false
	}
	c.marks.copiedUp = true
	if !given.SameAttributes(c.After) || given.Mtime != c.After.Mtime {
		return false
	}
	known := w.known(c.Path)
	return known == nil || known.SameAttributes(given)
}

// keepEnvValues gives a changed env file its real values back. They stay in memory, since the command may still be reading the upper.
func (w *walk) keepEnvValues(c *candidate) error {
	if w.EnvFiles == nil || !c.After.IsFile() {
		return nil
	}
	isEnvFile := w.EnvFiles.Has(c.Path)
	if c.After.Shared != nil && (isEnvFile || w.isEnvCopy(c.After)) {
		// Another name of the file must not get the real values.
		c.After, w.irregular = new(*c.After), true
		c.After.Shared = nil
	}
	if !isEnvFile {
		return nil
	}
	from, name := w.Upper, c.Path
	if c.origin != "" {
		from, name = w.Lower, c.origin
	}
	edited, err := readEnvFile(from, name)
	if err != nil && !safefs.IsMissing(err) {
		return err
	}
	original, err := w.originalOf(c)
	if err != nil {
		return err
	}
	if len(edited) == mostEnvBytes || len(original) == mostEnvBytes {
		if len(original) > 0 {
			w.notKept = append(w.notKept, tree.Conflict{Path: c.Path, Reason: ReasonNotKept + "it is too large for its secrets to be kept"})
		}
		return nil
	}
	kept, refusal := w.EnvFiles.Keep(c.Path, original, edited)
	if refusal != nil {
		w.notKept, kept = append(w.notKept, tree.Conflict{Path: c.Path, Reason: ReasonNotKept + refusal.Error()}), edited
	}
	// A running command may write again, so even content that needs no change must be the one that was checked.
	if w.InUse || !bytes.Equal(kept, edited) {
		return w.replaceContent(c, kept)
	}
	return nil
}

func (w *walk) isEnvCopy(entry *tree.Entry) bool {
	for _, given := range w.EnvCopies {
		if given.entry != nil && given.entry.Seen.Inode == entry.Seen.Inode {
			return true
		}
	}
	return false
}

// originalOf returns the content whose placeholders the command saw at a path, or else what is there now.
func (w *walk) originalOf(c *candidate) ([]byte, error) {
	if given := w.EnvCopies[c.Path]; given != nil && given.entry != nil {
		return given.original, nil
	} else if !c.Before.IsFile() {
		return nil, nil
	}
	content, err := readEnvFile(w.Lower, c.Path)
	if safefs.IsMissing(err) || errors.Is(err, unix.EACCES) {
		return nil, nil // The change is in conflict anyway.
	}
	return content, err
}

func (w *walk) replaceContent(c *candidate, content []byte) (err error) {
	after := *c.After
	after.Content, err = tree.SaveBytes(nil, content)
	if after.Hashed = true; w.standIns == nil {
		w.standIns = map[*tree.Entry][]byte{}
	}
	w.standIns[&after] = content
	c.After, c.origin, w.irregular = &after, "", true
	return err
}
