package loss

import (
	"bytes"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/sqlite"
	"clawrun/internal/policy/filedata"
	"clawrun/internal/policy/intent"
	"clawrun/snapshot"
)

// A SQLite database consists of its file, its log and its journal. The -shm file only indexes the log.
var databaseSuffixes = [...]string{"", "-wal", "-journal", "-shm"}

// databaseFiles has the content of a database's files in that order, with nil for one that is not there.
type databaseFiles [3]snapshot.Content

// databaseOf returns the database that a file would belong to by its name, and which of its files that is.
func databaseOf(name string) (main string, member int) {
	for member := len(databaseSuffixes) - 1; member > 0; member-- {
		if main, found := strings.CutSuffix(name, databaseSuffixes[member]); found {
			return main, member
		}
	}
	return name, 0
}

func isSQLite(content snapshot.Content) bool {
	return content != nil && string(filedata.Start(content, len(sqlite.Magic))) == sqlite.Magic
}

func (f databaseFiles) hasLog() bool {
	return slices.ContainsFunc(f[1:], func(c snapshot.Content) bool { return c != nil && c.Size() > 0 })
}

func (f databaseFiles) tooLarge() bool {
	return slices.ContainsFunc(f[:], func(c snapshot.Content) bool { return c != nil && c.Size() > largestDatabase })
}

// recovered merges a database's file, log and journal into one image that has all the rows.
func (f databaseFiles) recovered() inMemory {
	var data [len(f)][]byte
	for i, content := range f {
		if content != nil {
			data[i] = filedata.Start(content, largestDatabase)
		}
	}
	return sqlite.Recover(data[0], data[1], data[2])
}

type inMemory []byte

func (m inMemory) Size() int64 { return int64(len(m)) }

func (m inMemory) Copy(w io.Writer) error {
	_, err := w.Write(m)
	return err
}

// databaseEffects has the effects that may concern a database's files, under each path that they name.
type databaseEffects map[string]snapshot.Effect

func hasPages(effect snapshot.Effect) bool {
	const smallestPage = 512
	fits := func(v snapshot.Version) bool { return filedata.IsFile(v) && v.Size() > 0 && v.Size()%smallestPage == 0 }
	return fits(effect.Before) || fits(effect.After)
}

// note reports whether it has left the effect for noteMains.
func (d databaseEffects) note(effect snapshot.Effect) (left bool) {
	for _, name := range []string{effect.Path, effect.From} {
		if _, member := databaseOf(name); name != "" && (member > 0 || effect.From != "" && hasPages(effect)) {
			d[name] = effect
		}
	}
	return effect.From == "" && hasPages(effect)
}

// noteMains adds the files that may be databases by their size, and that have another of a database's files beside them.
// The rest are judged like any file, and there may be millions of them.
func (c *Case) noteMains(d databaseEffects, effects iter.Seq[snapshot.Effect]) {
	for effect := range effects {
		if effect.From != "" || !hasPages(effect) {
			continue
		} else if _, _, inGit := c.splitAtGit(effect.Path); inGit {
			continue
		}
		if slices.ContainsFunc(databaseSuffixes[1:], func(suffix string) bool {
			_, changed := d[effect.Path+suffix]
			return changed || safefs.FileType(c.absolute(effect.Path+suffix)) != 0
		}) {
			d[effect.Path] = effect
		}
	}
}

// sides returns a database's files before and after the effects.
func (c *Case) sides(effects databaseEffects, main string) (before, after databaseFiles) {
	for i := range before {
		name := main + databaseSuffixes[i]
		// History has only the files that were replaced. The others are on disk, under their old or their new name.
		present, _ := filedata.OnDisk(c.absolute(name))
		switch effect, changed := effects[name]; {
		case !changed, effect.Kind == snapshot.Metadata:
			before[i], after[i] = present, present
		case effect.Kind == snapshot.Renamed:
			if present, _ = filedata.OnDisk(c.absolute(effect.From)); present == nil {
				present, _ = filedata.OnDisk(c.absolute(effect.Path))
			}
			if name == effect.From {
				before[i] = present
			} else {
				after[i] = present
			}
		default:
			if filedata.IsFile(effect.Before) {
				before[i] = effect.Before
			}
			if filedata.IsFile(effect.After) {
				after[i] = effect.After
			}
		}
	}
	return before, after
}

// weighDatabases judges each database that has other files beside it as one, and returns the paths that need no more judging.
func (c *Case) weighDatabases(found *tally, effects databaseEffects, written heirs) (judged map[string]bool) {
	judged, mains := map[string]bool{}, map[string]bool{}
	for name := range effects {
		main, _ := databaseOf(name)
		mains[main] = true
	}
	for _, main := range slices.Sorted(maps.Keys(mains)) {
		if c.isRebuildable(main) && !c.Git.Tracks(c.absolute(main)) {
			continue
		}
		before, after := c.sides(effects, main)
		effect, changed := effects[main]
		isMoved := effect.Kind == snapshot.Renamed && effect.From == main
		if isMoved {
			_, after = c.sides(effects, effect.Path)
		}
		_, sharesMemory := effects[main+databaseSuffixes[3]]
		if !before.hasLog() && !after.hasLog() && !sharesMemory || !isSQLite(before[0]) {
			continue
		}
		tooLarge := before.tooLarge() || after.tooLarge()
		for i, suffix := range databaseSuffixes[1:] {
			// When the files are too large to read, a log counts as lost if it goes while the database stays unchanged.
			judged[main+suffix] = !tooLarge || changed || i+1 == len(after) || after[i+1] != nil
		}
		if !tooLarge && (before.hasLog() || after.hasLog()) {
			judged[main] = effect.Kind == snapshot.Modified || effect.Kind == snapshot.Deleted
			c.weighDatabase(found, main, before, after, written)
		}
	}
	return judged
}

func (c *Case) weighDatabase(found *tally, main string, before, after databaseFiles, written heirs) {
	var own tally
	if old := before.recovered(); after[0] == nil {
		c.removed(&own, main, old, written)
	} else if now := after.recovered(); !bytes.Equal(old, now) {
		c.replaced(&own, main, old, now, written)
	}
	for _, harm := range own {
		if harm.Asker == "" && (c.ownsDatabase(main, before) || after[0] != nil && c.keepsOthersRows(main, before, after.recovered())) {
			harm.Asker = intent.Agent
		}
		found.add(harm.Kind, harm.Asker, main)
	}
}

func (c *Case) ownsDatabase(main string, files databaseFiles) bool {
	for i, content := range files {
		if content != nil && content.Size() > 0 && !c.isOwn(main+databaseSuffixes[i], content) {
			return false
		}
	}
	return true
}

// withLogs adds to each harm the other changed files of its databases, since part of one cannot be taken back.
func (d databaseEffects) withLogs(harms []Harm) []Harm {
	for i := 0; i < len(harms) && len(d) > 0; i++ {
		for name := range harms[i].More.After(harms[i].Paths) {
			for _, suffix := range databaseSuffixes[1:] {
				if _, changed := d[name+suffix]; changed {
					harms[i].Paths = append(harms[i].Paths, name+suffix)
				}
			}
		}
	}
	return harms
}

// removingFromDatabase is weighDatabases for one file that is about to go. It reports whether it has judged that.
func (c *Case) removingFromDatabase(found *tally, name string) bool {
	main, member := databaseOf(name)
	before, after := c.sides(nil, main)
	switch {
	case member == 0 && !before.hasLog(), !isSQLite(before[0]):
		return false
	case member == len(after):
		return true
	case before.tooLarge():
		// SQLite itself removes a log once its pages are in the database.
		return member > 0
	}
	after[member] = nil
	c.weighDatabase(found, main, before, after, c.liveHeirs(name))
	return true
}
