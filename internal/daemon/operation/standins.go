package operation

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/linediff"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/dotfile"
	"clawrun/internal/policy/outside"
	"clawrun/internal/policy/secret"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// noteSettings tells the stage which of the held paths are settings. near tests for the paths at, below and above the held ones.
func (s *staged) noteSettings(near func(absolute string) bool) {
	view, rules := s.Plan.Sandbox.Files, outside.Rules{Home: s.lease.Home()}
	var redacted []string
	for _, pattern := range view.Redacted {
		redacted = append(redacted, outside.Resolve(pattern))
	}
	redacted = slices.DeleteFunc(append(redacted, rules.Targets(redacted)...), func(pattern string) bool {
		return !near(pattern) && (!strings.Contains(pattern, "*") || !near(path.Dir(pattern))) || safefs.WithinAny(pattern, view.Readable)
	})
	s.home.settings = snapshot.Settings{Home: rules.Home, Paths: s.home.Settings, Redacted: redacted, Appended: map[string]string{}}
	s.home.settings.Cached = slices.DeleteFunc(slices.Clone(s.home.Settings), func(name string) bool { return !safefs.WithinAny(name, view.Caches) })
	for name, lines := range view.Appended {
		s.home.settings.Appended[safefs.Resolve(name, safefs.FileType).Path] = lines
	}
	maps.DeleteFunc(s.home.settings.Appended, func(name, _ string) bool { return !near(name) })
	if len(s.home.Settings) > 0 {
		s.stage.NoteSettings(s.home.settings)
	}
}

// withStandIns is outsideOf for a command whose changes are compared with what it saw. Redacted files need not be hidden from that.
func (s *staged) withStandIns(layer reach.HomeLayer) snapshot.Outside {
	o := outsideOf(layer)
	o.Hidden = slices.DeleteFunc(o.Hidden, func(name string) bool { return slices.Contains(layer.Redacted, name) })
	o.StandInAt = func(name string) (snapshot.StandIn, bool) {
		absolute := path.Join(layer.Root, name)
		shown, found := s.standInAt(absolute)
		if safefs.WithinAny(absolute, s.home.Settings) {
			if earlier, raced := s.beforeOthers(absolute, path.Join(layer.Upper, name), shown); raced {
				s.home.overtaken = true
				return earlier, true
			}
		}
		return shown, found
	}
	return o
}

// standInAt returns what commands see at a path, if that is not the real file.
func (s *staged) standInAt(absolute string) (shown snapshot.StandIn, found bool) {
	if layer := s.privateLayer().Shown(); layer.Kept != "" && safefs.WithinAny(absolute, s.home.Settings) {
		if shown, found = readSmallFile(layer.Kept, absolute[len(s.lease.Home())+1:]); found || safefs.WithinAny(absolute, layer.Removed) {
			return shown, true
		}
	}
	// A file that replaces a link to one with credentials was made from the copy, and so must not simply take the link's place.
	target := absolute
	if safefs.FileType(absolute) == unix.S_IFLNK {
		_, withSecrets := s.lease.Withheld()
		if target = safefs.Resolve(absolute, safefs.FileType).Path; !slices.Contains(withSecrets, target) || !s.wroteFile(absolute) {
			return shown, false
		}
	}
	if content, mode := s.lease.Copy(target); mode != 0 {
		return snapshot.StandIn{Mode: mode, Content: []byte(content)}, true
	}
	// Such a file stays absent for a command if the user makes it meanwhile.
	return shown, slices.ContainsFunc(s.home.settings.Redacted, func(pattern string) bool { return safefs.Matches(pattern, absolute) })
}

func (s *staged) wroteFile(absolute string) bool {
	return slices.ContainsFunc(s.lease.HomeLayers(), func(layer reach.HomeLayer) bool {
		return safefs.Within(absolute, layer.Root) && safefs.FileType(layer.Upper+absolute[len(layer.Root):]) == unix.S_IFREG
	})
}

// beforeOthers handles a file that other commands changed while this one ran. It may have seen any of their versions, and the nearest to its own counts.
func (s *staged) beforeOthers(absolute, upper string, latest snapshot.StandIn) (nearest snapshot.StandIn, raced bool) {
	var written snapshot.StandIn
	nearest = latest
	meanwhile := func(op snapshot.Operation) bool {
		return isHeldPart(op) && op.Ended.After(s.started) && op.Settings != nil && !op.Settings.Real && safefs.WithinAny(absolute, op.Settings.Paths) &&
			op.SplitFrom != s.Request.ID && op.Job != s.Request.ID
	}
	for _, changes := range s.judge.holdsHere(meanwhile) {
		for effect := range effectsWhere(changes.Effects(), func(effect snapshot.Effect) bool { return effect.Path == absolute }) {
			if !raced {
				written, _ = readSmallFile(path.Split(upper))
			}
			earlier, readable := contentOf(effect.Before)
			if raced = raced || readable; readable && distance(earlier, written) < distance(nearest, written) {
				nearest = earlier
			}
		}
	}
	return nearest, raced
}

func distance(a, b snapshot.StandIn) (size int) {
	for _, edit := range linediff.Edits(string(a.Content), string(b.Content)) {
		size += edit.End - edit.Start + len(edit.New)
	}
	return size
}

// readSmallFile reads a small regular file below dir, through no symlink.
func readSmallFile(dir, unsafePath string) (file snapshot.StandIn, found bool) {
	root, err := safefs.Open(dir)
	if err != nil {
		return file, false
	}
	defer root.Close()
	cursor := root.Cursor()
	defer cursor.Close()
	node, err := cursor.Open(unsafePath, unix.S_IFREG)
	if err != nil {
		return file, false
	}
	defer node.Close()
	stat, err := node.Info()
	if err != nil || stat.Size > dotfile.Largest {
		return file, false
	}
	content, err := io.ReadAll(io.NewSectionReader(node, 0, stat.Size))
	return snapshot.StandIn{Mode: stat.Mode &^ unix.S_IFMT, Content: content}, err == nil
}

// contentOf reads a version that is a small regular file, or nothing.
func contentOf(version snapshot.Version) (file snapshot.StandIn, readable bool) {
	if version.Mode()&unix.S_IFMT != unix.S_IFREG || version.Size() > dotfile.Largest {
		return file, version.Mode() == 0
	}
	var content bytes.Buffer
	err := version.Copy(&content)
	return snapshot.StandIn{Mode: version.Mode() &^ unix.S_IFMT, Content: content.Bytes()}, err == nil
}

// tellOfHidden says that a write which was meant for a hidden file has not reached it.
func (s *staged) tellOfHidden() {
	if len(s.home.Unreached) == 0 || s.Request.DryRun {
		return
	}
	what := fmt.Sprintf("%q", secret.Mask("~"+strings.TrimPrefix(s.home.Unreached[0], s.lease.Home())))
	if more := len(s.home.Unreached) - 1; more > 0 {
		what += fmt.Sprintf(" and %d more", more)
	}
	s.notices.tellOnce("only later commands here see what this one wrote to " + what +
		"; that path is hidden, so the real one is unchanged and there is nothing to approve; the user can make the change in a shell outside clawrun")
}
