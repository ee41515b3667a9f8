package view

import (
	"bytes"
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// findHidden works out every path that leads to hidden content.
func (p *planner) findHidden() {
	for _, sealed := range p.host.Sealed {
		p.hide(sealed)
	}
	p.Sealed = slices.Clone(p.Hidden)
	for _, pattern := range p.files.Hidden {
		if star := strings.IndexByte(pattern, '*'); star >= 0 {
			slash := strings.LastIndexByte(pattern[:star], '/')
			p.Patterns = append(p.Patterns, path.Join(p.resolve(pattern[:slash+1]).Path, pattern[slash+1:]))
		}
		for _, hidden := range p.expand(pattern) {
			if target := p.hide(hidden); p.fileType(target) == unix.S_IFDIR {
				p.hideLinkedFrom(target)
			}
		}
	}
	for _, pattern := range p.files.Redacted {
		for _, name := range p.expand(pattern) {
			p.redact(name)
		}
	}
	slices.Sort(p.Hidden)
	p.Hidden = slices.Compact(p.Hidden)
}

// hide hides a path and, if it is a symlink, its target, which it returns.
func (p *planner) hide(absolute string) string {
	target := p.resolve(absolute).Path
	name := path.Join(p.resolve(path.Dir(absolute)).Path, path.Base(absolute))
	for _, hidden := range slices.Compact([]string{name, target}) {
		if !slices.Contains(p.readable, hidden) {
			p.Hidden = append(append(p.Hidden, hidden), p.table.aliases(hidden)...)
		}
	}
	return target
}

// hideLinkedFrom hides the targets of the symlinks in a hidden directory, since a key may be
// linked from a dotfiles repository. Links to programs and projects are not secrets.
func (p *planner) hideLinkedFrom(dir string) {
	if safefs.WithinAny(dir, p.readable) {
		return
	}
	for _, entry := range p.list(dir) {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		target := p.resolve(path.Join(dir, entry.Name()))
		holdsNeeded := slices.ContainsFunc(p.needed, func(needed string) bool { return safefs.Within(needed, target.Path) })
		if target.Missing == "" && !holdsNeeded && !safefs.WithinAny(target.Path, []string{"/usr", "/opt", "/nix", "/etc/ssl"}) {
			p.hide(target.Path)
		}
	}
}

// redact shows a copy even of a file with no secret, since it may gain one while a command runs.
func (p *planner) redact(name string) {
	target := p.resolve(name)
	if slices.Contains(p.readable, target.Path) || safefs.WithinAny(target.Path, p.Hidden) {
		return
	}
	if p.fileType(target.Path) == unix.S_IFDIR {
		return
	}
	content, present := p.read(target.Path)
	if !present {
		if !safefs.WithinAny(target.Path, p.files.Roots) && !p.opened(target.Path) {
			p.absent = append(p.absent, cmp.Or(target.Missing, target.Path))
		}
		return
	}
	clean := p.host.Redact(content)
	if !bytes.Equal(clean, content) {
		p.Redacted = append(p.Redacted, target.Path)
	}
	for _, place := range append(p.table.aliases(target.Path), target.Path) {
		p.Files[place] = file{string(clean), p.stat(target.Path).Mode & 0o777}
	}
}

// opened reports whether a path is in a directory that was made readable.
func (p *planner) opened(absolute string) bool { return safefs.WithinAny(absolute, p.readable) }

// covering returns the fewest whiteouts that hide the paths below dir, even if
// the host makes them later. A path whose parent is missing is covered at that
// parent, since a directory to hold its whiteout would show.
func (p *planner) covering(dir string, paths []string) []string {
	var covers []string
	for _, hidden := range paths {
		if hidden == dir || !safefs.Within(hidden, dir) {
			continue
		}
		for parent := path.Dir(hidden); parent != dir; parent = path.Dir(parent) {
			switch p.fileType(parent) {
			case 0:
				hidden = parent
			case unix.S_IFDIR:
			default:
				hidden = "" // The parent is a file, so there is nothing below it to hide.
			}
		}
		if hidden != "" {
			covers = append(covers, hidden)
		}
	}
	slices.Sort(covers)
	var fewest []string
	for _, cover := range covers {
		if !safefs.WithinAny(cover, fewest) {
			fewest = append(fewest, cover)
		}
	}
	return fewest
}

// Masks is what must not show through the overlay on a root. Paths are relative to it.
type Masks struct {
	// Covered paths get a whiteout.
	Covered []string
	// Hidden paths are not a command's to make or remove. A * stands for any part of a name.
	Hidden []string
}

func (p *planner) masks(root string) Masks {
	relative := func(paths []string) (below []string) {
		for _, absolute := range paths {
			if absolute != root && safefs.Within(absolute, root) {
				below = append(below, strings.TrimPrefix(absolute[len(root):], "/"))
			}
		}
		return below
	}
	hidden := slices.Concat(p.Hidden, p.Redacted)
	return Masks{relative(p.covering(root, hidden)), relative(slices.Concat(hidden, p.Patterns))}
}
