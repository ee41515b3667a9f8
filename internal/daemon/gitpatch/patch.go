// Package gitpatch writes an operation's effects in the format that `git apply` reads.
package gitpatch

import (
	"fmt"
	"io"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
	"clawrun/internal/base/linediff"
	"clawrun/internal/format/gitchange"
	"clawrun/snapshot"
)

// Write prints the patch. Changes that git's format cannot express are listed first, in
// comment lines that git skips. git stands for the files that it covers, if any of those are among the effects.
func Write(w io.Writer, effects iter.Seq[snapshot.Effect], git ...gitchange.Change) error {
	return Reading{}.Write(w, effects, git...)
}

// Write is like the function Write, and shows what lies outside the workspace in this way.
func (r Reading) Write(w io.Writer, effects iter.Seq[snapshot.Effect], git ...gitchange.Change) error {
	account := gitchange.Changes(git)
	if err := r.writeAccount(w, effects, account); err != nil {
		return err
	}
	const mostUncovered = 50
	uncovered := 0
	for effect := range effects {
		pairs := pairsOf(effect)
		switch covered := account.Cover(effect.Path, effect.From); {
		case covered && effect.Kind == snapshot.Metadata, isOutside(effect):
		case isForReading(effect.Path, covered):
			if err := writeAsComments(w, effect); err != nil {
				return err
			}
		case len(pairs) == 0 && !covered:
			if inGitDir(effect.Path) {
				if uncovered++; uncovered > mostUncovered {
					continue
				}
			}
			if _, err := fmt.Fprintf(w, "# %s, which a patch cannot carry: %s\n", effect.Kind, quote(effect.Path)); err != nil {
				return err
			}
		case len(pairs) == 1 && !pairs[0].sameData && pairs[0].isUnread():
			if err := pairs[0].noteUnread(w); err != nil {
				return err
			}
		}
	}
	if uncovered > mostUncovered {
		if _, err := fmt.Fprintf(w, "# and %d more files in git directories, which `clawrun show --all` lists\n", uncovered-mostUncovered); err != nil {
			return err
		}
	}
	if err := r.writeOutside(w, effects, account); err != nil {
		return err
	}
	for effect := range effects {
		for _, pair := range pairsOf(effect) {
			if err := pair.write(w); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r Reading) writeAccount(w io.Writer, effects iter.Seq[snapshot.Effect], account gitchange.Changes) error {
	if len(account) == 0 {
		return nil
	}
	for effect := range effects {
		if account.Cover(effect.Path, effect.From) {
			_, err := io.WriteString(w, "# git: "+display.Tildes(strings.Join(account.Lines(), "\n# git: "), r.Home)+"\n")
			return err
		}
	}
	return nil
}

func inGitDir(changed string) bool {
	return slices.ContainsFunc(strings.Split(changed, "/"), func(name string) bool { return strings.EqualFold(name, ".git") })
}

// isForReading selects the changes that git would not apply but a person needs to see: a
// repository's hooks and settings, and files outside the workspace.
func isForReading(name string, covered bool) bool {
	if _, isGits := gitchange.OfPath(name); covered && isGits {
		return false
	} else if !inGitDir(name) {
		return path.IsAbs(name) && !covered
	}
	return strings.Contains(name, "/hooks/") && !strings.HasSuffix(name, ".sample") ||
		slices.Contains([]string{".git", "config", "config.worktree", "commondir", "hooks"}, path.Base(name))
}

func writeAsComments(w io.Writer, effect snapshot.Effect) error {
	text := fmt.Sprintf("%s, which a patch cannot carry: %s\n", effect.Kind, quote(effect.Path))
	if effect.Kind == snapshot.Renamed {
		text = fmt.Sprintf("renamed, which a patch cannot carry: %s -> %s\n", quote(effect.From), quote(effect.Path))
	} else if effect.Kind != snapshot.Metadata {
		hunks, isText, err := contentOf(effect).hunks()
		if err != nil {
			return err
		}
		if isText && isGitConfig(effect.Path) {
			maskAddresses(hunks)
		}
		if isText {
			text += hunks.String()
		}
	}
	_, err := io.WriteString(w, "# "+strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n# ")+"\n")
	return err
}

// filePair is one "diff --git" section.
type filePair struct {
	before, after side
	sameData      bool
}

// pairsOf splits a change of type into a deletion and an addition, as git does.
func pairsOf(effect snapshot.Effect) []filePair {
	before, after := newSide(effect.Path, effect.Before), newSide(effect.Path, effect.After)
	if effect.Kind == snapshot.Renamed {
		before = newSide(effect.From, effect.Before)
	}
	sameData := effect.Kind == snapshot.Renamed || effect.Kind == snapshot.Metadata
	if before.mode != 0 && before.mode&unix.S_IFMT == after.mode&unix.S_IFMT {
		if effect.Kind == snapshot.Metadata && before.mode == after.mode {
			return nil
		}
		return []filePair{{before, after, sameData}}
	}
	var pairs []filePair
	if before.mode != 0 {
		pairs = append(pairs, filePair{before: before, after: side{path: before.path}})
	}
	if after.mode != 0 {
		pairs = append(pairs, filePair{before: side{path: after.path}, after: after})
	}
	return pairs
}

func (p filePair) header() string {
	header := fmt.Sprintf("diff --git %s %s\n", quote("a/"+p.before.path), quote("b/"+p.after.path))
	switch {
	case p.before.mode == 0:
		header += fmt.Sprintf("new file mode %o\n", p.after.mode)
	case p.after.mode == 0:
		header += fmt.Sprintf("deleted file mode %o\n", p.before.mode)
	case p.before.mode != p.after.mode:
		header += fmt.Sprintf("old mode %o\nnew mode %o\n", p.before.mode, p.after.mode)
	}
	if p.before.path != p.after.path {
		header += fmt.Sprintf("similarity index 100%%\nrename from %s\nrename to %s\n", quote(p.before.path), quote(p.after.path))
	}
	return header
}

func (p filePair) write(w io.Writer) error {
	if p.sameData {
		_, err := io.WriteString(w, p.header())
		return err
	}
	hunks, isText, err := p.hunks()
	if err != nil {
		return err
	}
	if !isText && p.isUnread() {
		return nil // A comment has named it.
	} else if !isText {
		return p.writeBinary(w)
	}
	_, err = io.WriteString(w, p.header()+hunks.String())
	return err
}

func (p filePair) hunks() (hunks udiff.UnifiedDiff, isText bool, err error) {
	if p.isUnread() {
		return p.endHunks()
	}
	before, oldIsText, err := p.before.text()
	if err != nil || !oldIsText {
		return hunks, false, err
	}
	after, newIsText, err := p.after.text()
	if err != nil || !newIsText {
		return hunks, false, err
	}
	hunks, err = udiff.ToUnifiedDiff(p.before.label("a/"), p.after.label("b/"), before, linediff.Edits(before, after), udiff.DefaultContextLines)
	return hunks, true, err
}

// Size is how much an effect changed.
type Size struct {
	Insertions, Deletions int // Both count lines.
	Binary                bool
}

// Measure counts the lines of an effect's patch.
func Measure(effect snapshot.Effect) (Size, error) {
	var size Size
	pairs := pairsOf(effect)
	if isOutside(effect) && effect.Kind != snapshot.Renamed && effect.Kind != snapshot.Metadata {
		pairs = []filePair{contentOf(effect)}
	}
	for _, pair := range pairs {
		if pair.sameData {
			continue
		}
		diff, isText, err := pair.hunks()
		if err != nil {
			return size, err
		}
		size.Binary = size.Binary || !isText
		for _, hunk := range diff.Hunks {
			for _, line := range hunk.Lines {
				switch line.Kind {
				case udiff.Insert:
					size.Insertions++
				case udiff.Delete:
					size.Deletions++
				case udiff.Equal:
				}
			}
		}
	}
	return size, nil
}
