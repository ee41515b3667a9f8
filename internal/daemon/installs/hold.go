package installs

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/snapshot"
)

const reasonStart = "it changes what is installed at "

// Reason says why the change to some installs is held.
func Reason(what string) string { return reasonStart + what + ", outside the workspace" }

// IsHold reports whether an operation is a held change to installs.
func IsHold(op snapshot.Operation) bool {
	return op.State == snapshot.StateHeld && op.SplitFrom != "" && strings.HasPrefix(op.Reason, reasonStart)
}

// PathsOf returns the installs that a hold changes. Where no pattern names one, it has the files.
func PathsOf(changes snapshot.ChangeSet, patterns []string) []string {
	paths := map[string]bool{}
	for effect := range changes.Effects() {
		for _, name := range []string{effect.Path, effect.From} {
			if install := installOf(patterns, name); install != "" {
				paths[install] = true
			} else if name != "" && effect.After.Mode()&unix.S_IFMT != unix.S_IFDIR {
				paths[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(paths))
}
