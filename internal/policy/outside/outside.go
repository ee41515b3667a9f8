// Package outside decides what becomes of a staged command's writes to home, outside its roots.
package outside

import (
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
)

// Rules is what the decision depends on. Paths are absolute and free of symlinks, and in patterns a * stands for any part of a name.
type Rules struct {
	Home string
	// ToolDirs are where tools keep their own files, such as ~/.config. They count as dot-paths wherever they are.
	ToolDirs []string
	// Settings, Named and Hidden are patterns: the user's own settings, what the command names, and what it may not see.
	Settings, Named, Hidden []string
	// Linked has the targets of the settings that are symlinks. They are settings even where they are visible.
	Linked []string
	// Moves has the old path of each of the user's files that the command moved, by its new path.
	Moves map[string]string
	// Disposable patterns are relative, and match at any depth.
	Disposable []string
}

// class is what becomes of one path.
type class uint8

const (
	visible class = iota
	setting
	private
)

// IsDotPath reports whether a path lies where programs keep files that a person does not look at.
func (r Rules) IsDotPath(absolute string) bool {
	return strings.HasPrefix(absolute, r.Home+"/.") || safefs.WithinAny(absolute, r.ToolDirs)
}

// classOf judges a path with all below it. removes means that the user has something there, which the change would take away.
func (r Rules) classOf(absolute string, removes bool) class {
	source, moved := r.Moves[absolute]
	switch {
	case !r.IsDotPath(absolute) && !safefs.WithinAny(absolute, r.Linked), moved && !r.IsDotPath(source), moved && !safefs.Within(source, r.Home):
		return visible
	case safefs.MatchesAbove(r.Hidden, absolute):
		return private
	case safefs.MatchesAbove(r.Settings, absolute), r.isNamed(absolute, removes), removes && r.leadsToOther(absolute):
		return setting
	}
	return private
}

func (r Rules) isNamed(absolute string, removes bool) bool {
	// Every tool writes below ~/.config, so naming that only accounts for what is removed there.
	return slices.ContainsFunc(r.Named, func(pattern string) bool {
		return (removes || !r.isShared(pattern)) && safefs.MatchesAbove([]string{pattern}, absolute)
	})
}

func (r Rules) isShared(dir string) bool {
	return slices.ContainsFunc(r.ToolDirs, func(shared string) bool { return safefs.Within(shared, dir) })
}

// leadsToOther reports whether a path below dir may be of another class than a tool's own files.
func (r Rules) leadsToOther(dir string) bool {
	depth := strings.Count(dir, "/")
	leads := func(pattern string) bool {
		if strings.Count(pattern, "/") <= depth {
			return false
		}
		return safefs.Matches(strings.Join(strings.Split(pattern, "/")[:depth+1], "/"), dir)
	}
	for target := range r.Moves {
		if safefs.Within(path.Dir(target), dir) {
			return true
		}
	}
	return slices.ContainsFunc(r.Settings, leads) || slices.ContainsFunc(r.Named, leads)
}
