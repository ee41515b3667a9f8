package gitpatch

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"path"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
	"clawrun/internal/format/gitchange"
	"clawrun/snapshot"
)

// mostMoves is how many moves from one directory to another are listed one by one.
const mostMoves = 20

// Reading says how to show the changes outside the workspace.
type Reading struct {
	// Home is shown as ~.
	Home string
	// Brief sums up many moves between the same two directories.
	Brief bool
}

// route is the directories between which a file moves, if it keeps its name.
type route struct{ from, to string }

func routeOf(effect snapshot.Effect) (route, bool) {
	return route{path.Dir(effect.From), path.Dir(effect.Path)}, effect.Kind == snapshot.Renamed && path.Base(effect.From) == path.Base(effect.Path)
}

// isOutside selects the changes outside the workspace, but for git's bookkeeping.
func isOutside(effect snapshot.Effect) bool {
	return path.IsAbs(effect.Path) && isForReading(effect.Path, false)
}

// writeOutside lists the changes outside the workspace for a person. It writes none of a patch's headers, so `git apply` skips them.
func (r Reading) writeOutside(w io.Writer, effects iter.Seq[snapshot.Effect], account gitchange.Changes) error {
	moves := map[route]int{}
	for effect := range effects {
		if way, keepsName := routeOf(effect); r.Brief && keepsName {
			moves[way]++
		}
	}
	for effect := range effects {
		if !isOutside(effect) || !isForReading(effect.Path, account.Cover(effect.Path, effect.From)) {
			continue
		}
		var text string
		var err error
		switch way, keepsName := routeOf(effect); {
		case keepsName && moves[way] > mostMoves:
			text = fmt.Sprintf("renamed   %s -> %s (%d paths, which `clawrun show --all` lists)\n", display.InHome(way.from+"/", r.Home), display.InHome(way.to+"/", r.Home), moves[way])
			moves[way] = -1
		case keepsName && moves[way] < 0:
		default:
			text, err = r.describe(effect)
		}
		if err == nil {
			_, err = io.WriteString(w, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r Reading) describe(effect snapshot.Effect) (string, error) {
	before, after, slash := effect.Before.Mode(), effect.After.Mode(), ""
	if cmp.Or(after, before)&unix.S_IFMT == unix.S_IFDIR {
		slash = "/"
	}
	name := display.InHome(effect.Path, r.Home) + slash
	if effect.From != "" {
		name = display.InHome(effect.From, r.Home) + slash + " -> " + name
	}
	heading := fmt.Sprintf("%-8s  %s", effect.Kind, name)
	switch {
	case after&unix.S_IFMT == unix.S_IFLNK && before&unix.S_IFMT != unix.S_IFREG:
		return heading + " (a symlink to " + display.Word(effect.After.Target()) + ")\n", nil
	case after&unix.S_IFMT == unix.S_IFLNK:
		heading += " (now a symlink)"
	case before != 0 && after != 0 && before&^unix.S_IFMT != after&^unix.S_IFMT:
		heading += fmt.Sprintf(" (mode %o -> %o)", before&^unix.S_IFMT, after&^unix.S_IFMT)
	}
	if effect.Kind == snapshot.Renamed || effect.Kind == snapshot.Metadata {
		return heading + "\n", nil
	}
	pair := contentOf(effect)
	diff, isText, err := pair.hunks()
	if err != nil || !isText {
		return fmt.Sprintf("%s (binary, %s -> %s)\n", heading, units.BytesSize(float64(pair.before.size())), units.BytesSize(float64(pair.after.size()))), err
	}
	if isGitConfig(effect.Path) {
		maskAddresses(diff)
	}
	var text strings.Builder
	text.WriteString(heading + "\n")
	marks := map[udiff.OpKind]string{udiff.Insert: "+", udiff.Delete: "-", udiff.Equal: " "}
	for _, hunk := range diff.Hunks {
		fmt.Fprintf(&text, "@@ line %d @@\n", max(1, hunk.FromLine))
		for _, line := range hunk.Lines {
			text.WriteString(marks[line.Kind] + strings.TrimSuffix(line.Content, "\n") + "\n")
		}
	}
	return text.String(), nil
}

// contentOf pairs the two versions of a path that has no section in a patch.
func contentOf(effect snapshot.Effect) filePair {
	return filePair{before: newSide("before", effect.Before), after: newSide("after", effect.After)}
}
