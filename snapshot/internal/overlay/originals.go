package overlay

import (
	"io"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// These bound the time that a command spends on hashing the files that it is about to change.
const (
	mostOriginals     = 256
	largestOriginal   = 256 << 10
	mostOriginalBytes = 4 << 20
)

// originals is what files held before the command changed them. By the time of a clash, neither the upper nor the real tree can tell.
type originals struct {
	mu      sync.Mutex
	closed  bool
	hashed  int64
	entries map[string]*tree.Entry // The entry is nil if the file could not be read, or was too large.
	logs    map[string]addition
}

// addition says which part of a file in the upper the command has appended.
type addition struct {
	shared int64 // The file had this size when the command first opened it to append.
	from   int64 // The bytes before this offset have been dealt with.
}

// Changing notes a file just before the command changes it. Any goroutine may call it.
func (l *Layer) Changing(name string, appends bool) {
	o := &l.originals
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || (&walk{Layer: l}).isHidden(name) || l.EnvFiles != nil && l.EnvFiles.Has(name) {
		return
	} else if o.entries == nil {
		o.entries, o.logs = map[string]*tree.Entry{}, map[string]addition{}
	}
	_, isKnown := o.entries[name]
	_, isLog := o.logs[name]
	wantsEntry, wantsSize := !isKnown && len(o.entries) < mostOriginals, appends && !isLog && len(o.logs) < mostOriginals
	if !wantsEntry && !wantsSize {
		return
	}
	lower, upper := l.Lower.Cursor(), l.Upper.Cursor()
	defer lower.Close()
	defer upper.Close()
	if wantsSize {
		var size int64
		if copied, _ := l.Owners.DescribePath(upper, name); copied.IsFile() {
			size = copied.Content.Size
		}
		o.logs[name] = addition{size, size}
	}
	if !wantsEntry {
		return
	}
	o.entries[name] = nil
	entry, _ := l.Owners.DescribePath(lower, name)
	if !entry.IsFile() || entry.Content.Size > largestOriginal || o.hashed > mostOriginalBytes {
		return
	}
	o.hashed += entry.Content.Size
	if hash(lower, name, entry) {
		o.entries[name] = entry
	}
}

// hash fills in a file's content, and reports whether the file stayed as it was described.
func hash(cursor *safefs.Cursor, name string, entry *tree.Entry) bool {
	capture := tree.NewCapture(nil)
	capture.Add(cursor, name, entry)
	return capture.Wait() == nil && entry.Hashed && !entry.Torn
}

func (o *originals) entry(name string) *tree.Entry {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.entries[name]
}

func (o *originals) log(name string) (addition, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	added, is := o.logs[name]
	return added, is
}

// advance follows a checkpoint, after which the upper is as in seen.
func (o *originals) advance(seen memory) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name := range o.entries {
		if seen.known(name) != nil {
			o.entries[name] = nil
		}
	}
	for name, added := range o.logs {
		if known := seen.known(name); known.IsFile() {
			o.logs[name] = addition{added.shared, known.Content.Size}
		}
	}
}

func (o *originals) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
}

// looksTouched reports whether a file has the times that touch leaves. A write moves only one of them.
func looksTouched(entry *tree.Entry) bool { return entry.Atime == entry.Mtime }

// onlyRetimed reports whether a real file that someone else has changed still holds what the command started from.
func (l *Layer) onlyRetimed(c candidate, lower *safefs.Cursor) bool {
	if original := l.originals.entry(c.Path); original != nil && !original.Seen.Ctime.After(l.Start) && c.merged {
		// With a directory moved into place before the command's write, the original would be the newcomer.
		return !c.movedIn && original.Content.Size == c.Before.Content.Size && hash(lower, c.Path, c.Before) && original.Equivalent(c.Before)
	}
	// Their change came before the command's first write, so its nature has to be inferred.
	if !looksTouched(c.Before) || c.movedIn || c.After != nil && !c.Before.SameAttributes(c.After) {
		return false
	}
	file, err := lower.Open(c.Path, unix.S_IFREG)
	if err != nil {
		return false
	}
	defer file.Close()
	if tree.BornAfter(file, l.Start) {
		return false
	}
	if added, appends := l.originals.log(c.Path); appends && l.seen == nil && added.shared == c.Before.Content.Size && l.sharesStart(c.Path, added.shared) {
		return true
	}
	return l.Committed != nil && l.Committed(c.Path, io.NewSectionReader(file, 0, c.Before.Content.Size))
}

// leftAlone reports whether the command did no more to a file than set its times.
func (r *Result) leftAlone(c candidate) bool {
	l := r.layer
	original := l.originals.entry(c.Path)
	if original == nil || !c.merged || !c.After.IsFile() || c.After.Shared != nil || c.origin != "" || original.Content.Size != c.After.Content.Size {
		return false
	} else if (original.Seen.Ctime.After(l.Start) || c.movedIn) && !looksTouched(c.After) {
		return false // The command may have worked out the same content as someone else.
	}
	upper := l.Upper.Cursor()
	defer upper.Close()
	return hash(upper, c.Path, c.After) && original.Equivalent(c.After)
}
