package live

import (
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// watch keeps hold of a file that is noted only because it is open for writing.
// Through a descriptor, the command can change its content and nothing else.
func (t *Tree) watch(name string) {
	t.unwatch(name)
	cursor := t.Root.Cursor()
	defer cursor.Close()
	// A handle that is opened with O_PATH does not count as a reader.
	if handle, err := cursor.Open(name, 0); err == nil {
		t.watched[name] = handle
	}
}

func (t *Tree) unwatch(name string) {
	if handle := t.watched[name]; handle != nil {
		handle.Close()
		delete(t.watched, name)
	}
}

// Watches reports whether a path is noted only because its file was open for writing.
func (t *Tree) Watches(name string) bool { return t.watched[name] != nil }

// pathOf returns where a file is in the root now, or "".
func (t *Tree) pathOf(handle *safefs.Node) string {
	root, _ := os.Readlink(t.Root.ProcPath())
	now, _ := os.Readlink(handle.ProcPath())
	name, inside := strings.CutPrefix(now, strings.TrimSuffix(root, "/")+"/")
	if stat, err := handle.Info(); err != nil || !inside || stat.Mode&unix.S_IFMT != unix.S_IFREG || len(t.Root.Having(stat.Ino, []string{name})) == 0 {
		return ""
	}
	return name
}

// Follow moves the notes of the open files that someone else has renamed, as when a
// log is rotated, and drops those of the ones that have gone. It returns the new paths.
func (t *Tree) Follow() (moved []string, err error) {
	var strayed []*Note
	for name, handle := range t.watched {
		switch now := t.pathOf(handle); {
		case now == name:
		case now == "" && t.awaited[name]: // An unfinished call of this command may have removed the file, so its note stays.
			t.unwatch(name)
		default:
			strayed = append(strayed, &Note{Path: now, Before: t.notes[name].Before, Aimed: true, Appended: t.notes[name].Appended})
			if err = t.forget(name); err == nil && t.awaited[name] {
				err = t.note(name, true)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	for _, note := range strayed {
		if note.Path == "" || t.notes[note.Path] != nil {
			continue
		}
		if err = t.note(path.Dir(note.Path), false); err == nil {
			err = t.add(note)
		}
		if err != nil {
			return nil, err
		}
		t.watch(note.Path)
		moved = append(moved, note.Path)
	}
	return moved, nil
}

func (t *Tree) forget(name string) error {
	t.unwatch(name)
	t.Restore(&Note{Path: name, Dropped: true})
	return t.Log(&Note{Path: name, Dropped: true})
}
