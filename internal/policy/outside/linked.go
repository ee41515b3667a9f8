package outside

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Targets returns where the symlinks lead that match the patterns, or lie directly in a directory that does. It leaves out what is not below home.
func (r Rules) Targets(patterns []string) (targets []string) {
	follow := func(link string) {
		if target := safefs.Resolve(link, safefs.FileType).Path; safefs.Within(path.Dir(target), r.Home) && !r.isShared(target) {
			targets = append(targets, target)
		}
	}
	for _, pattern := range patterns {
		names := []string{pattern}
		if strings.Contains(pattern, "*") {
			names, _ = filepath.Glob(pattern) // A pattern that Glob cannot read matches no link.
		}
		for _, name := range names {
			switch safefs.FileType(name) {
			case unix.S_IFLNK:
				follow(name)
			case unix.S_IFDIR:
				entries, _ := os.ReadDir(name)
				for _, entry := range entries {
					if entry.Type() == fs.ModeSymlink {
						follow(path.Join(name, entry.Name()))
					}
				}
			}
		}
	}
	return targets
}

// FollowLinks makes the files in a dotfiles repository count as the settings that link to them.
func (r *Rules) FollowLinks() {
	r.Linked = r.Targets(r.Settings)
	links := slices.DeleteFunc(slices.Clone(r.Named), func(name string) bool { return safefs.FileType(name) != unix.S_IFLNK })
	r.Named = append(r.Named, slices.DeleteFunc(r.Targets(links), func(target string) bool { return !r.IsDotPath(target) })...)
	r.Settings = append(r.Settings, r.Linked...)
}

func (r Rules) leadsToLinked(dir string) bool {
	return slices.ContainsFunc(r.Linked, func(target string) bool { return safefs.Within(target, dir) })
}

// isMeant reports whether a path is hidden, and a write there was probably meant for the user's real file.
func (r Rules) isMeant(absolute string) bool {
	return safefs.MatchesAbove(r.Hidden, absolute) && (safefs.MatchesAbove(r.Settings, absolute) || r.isNamed(absolute, false))
}
