// Package sqliteunit keeps a SQLite database together with the files beside it. Its write-ahead
// log and its journal hold pages of one version of the database, and corrupt any other.
package sqliteunit

import (
	"bytes"
	"iter"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// The conflicts of a database. Force gets past only the first.
const (
	ReasonChanged   = "has changed, and a SQLite database is only sound together with its -wal and -journal"
	ReasonUnsaved   = "has changed, and history does not have the version of it that belongs with the rest of its SQLite database"
	ReasonUnsettled = "would go back to a moment at which a job was writing that SQLite database; `rollback --job` goes back to before the job"
)

// sharedMemory is an index of the log, which SQLite builds again.
const sharedMemory = "-shm"

// largestCompanion bounds the time that each write to a log spends on reading its database.
const largestCompanion = 128 << 20

// magics start a database, a log in either byte order, and a journal. An encrypted database has none, but its log does.
var magics = []string{"SQLite format 3\x00", "\x37\x7f\x06\x82", "\x37\x7f\x06\x83", "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"}

// Main returns the database that a file would belong to by its name, which may be that file itself.
func Main(name string) string {
	for _, suffix := range Files("")[1:] {
		if main, found := strings.CutSuffix(name, suffix); found && path.Base(name) != suffix {
			return main
		}
	}
	return name
}

// Files returns the names of all the files of a database, its main file first.
func Files(main string) []string { return append(DataFiles(main), main+sharedMemory) }

// DataFiles is Files without the one that SQLite builds again.
func DataFiles(main string) []string { return []string{main, main + "-wal", main + "-journal"} }

// Candidates yields the paths that, by names and sizes alone, may be databases of which the changes touch a file.
// Only a database's main file may be among those that are paged out.
func Candidates(changes []tree.Change) iter.Seq[string] {
	return func(yield func(string) bool) {
		var mains []string
		for _, change := range changes {
			if change.Rest != nil || !change.Before.IsFile() && !change.After.IsFile() {
				continue
			}
			if main := Main(change.Path); main != change.Path || hasPages(change.Before) || hasPages(change.After) {
				mains = append(mains, main)
			}
		}
		slices.Sort(mains)
		mains = slices.Compact(mains)
		for _, main := range mains {
			if !yield(main) {
				return
			}
		}
		for _, head := range changes {
			if head.Rest == nil {
				continue
			}
			for _, change := range head.WithRest() {
				if _, listed := slices.BinarySearch(mains, change.Path); !listed && (hasPages(change.Before) || hasPages(change.After)) && !yield(change.Path) {
					return
				}
			}
		}
	}
}

// HasLog reports whether, by names and sizes alone, a real file may be part of a database that has more than its main file.
func HasLog(cursor *safefs.Cursor, name string, entry *tree.Entry) bool {
	return Main(name) != name || hasPages(entry) && slices.ContainsFunc(Files(name)[1:], func(other string) bool {
		parent, base, err := cursor.Parent(other)
		if err == nil {
			_, err = parent.Stat(base)
		}
		return err == nil
	})
}

func hasPages(e *tree.Entry) bool {
	const smallestPage = 512
	return hasData(e) && e.Content.Size%smallestPage == 0
}

func hasData(e *tree.Entry) bool { return e.IsFile() && e.Content.Size > 0 }

// sameData takes an empty file for none, as SQLite does.
func sameData(a, b *tree.Entry) bool { return !hasData(a) && !hasData(b) || a.SameData(b) }

func hasMagic(file *tree.File, err error) bool {
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(magics[0]))
	_, _ = file.ReadAt(start, 0) // A short file matches no magic number.
	return slices.ContainsFunc(magics, func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) })
}

// Companions finds the files that the changes leave alone, of the databases whose data they change.
// It passes each with the path of the change that is to list it.
func Companions(v *tree.Inverse, add func(host, name string)) {
	at, done := v.Draft.Peeker()
	defer done()
	for main := range Candidates(v.Changes) {
		if dir, _ := v.Change(path.Dir(main)); !dir.KeepsDir() {
			continue
		}
		host, unchanged, isSQLite := "", []string(nil), false
		for _, name := range DataFiles(main) {
			if change, _ := v.Change(name); !sameData(change.Before, change.After) {
				host = name
			} else if entry := at(name); hasData(entry) && (name != main || entry.Content.Size <= largestCompanion) {
				unchanged, isSQLite = append(unchanged, name), isSQLite || hasMagic(v.Draft.Open(name))
			}
		}
		if host == "" || len(unchanged) == 0 {
			continue
		}
		if change, _ := v.Change(host); isSQLite || hasMagic(v.Open(host, change.Before)) || hasMagic(v.Open(host, change.After)) {
			for _, name := range unchanged {
				add(host, name)
			}
		}
	}
}
