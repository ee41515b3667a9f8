package supervisor

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"clawrun/internal/api"
)

// survey has the state of each path in a workspace. Comparing two shows what an agent's own process has changed, which no history has.
type survey map[string]stamp

// stamp is what changes with a file. A directory has only its mode, since its times follow its entries.
type stamp struct {
	mode                    fs.FileMode
	size, modified, changed int64
}

// takeSurvey reads no file's content. It leaves out the files that this process's own output goes to.
func takeSurvey(workspace string) survey {
	found := survey{}
	stdout, _ := os.Stdout.Stat()
	stderr, _ := os.Stderr.Stat()
	var walk func(dir string)
	walk = func(dir string) {
		for _, entry := range entriesOf(filepath.Join(workspace, dir)) {
			name := path.Join(dir, entry.Name())
			switch {
			case isGitsOwn(name), os.SameFile(entry, stdout), os.SameFile(entry, stderr):
			case entry.IsDir():
				found[name] = stamp{mode: entry.Mode()}
				walk(name)
			default:
				found[name] = stamp{entry.Mode(), entry.Size(), entry.ModTime().UnixNano(), entry.Sys().(*syscall.Stat_t).Ctim.Nano()}
			}
		}
	}
	walk("")
	return found
}

// entriesOf returns what can be read of a directory. It keeps the access time, which only the owner may ask for.
func entriesOf(dir string) []fs.FileInfo {
	const flags = os.O_RDONLY | syscall.O_DIRECTORY | syscall.O_NOFOLLOW
	file, err := os.OpenFile(dir, flags|syscall.O_NOATIME, 0)
	if err != nil {
		file, err = os.OpenFile(dir, flags, 0)
	}
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	entries, _ := file.Readdir(0)
	return entries
}

// isGitsOwn reports whether git may rewrite a path with no change to the work, as `git status` does the index.
func isGitsOwn(name string) bool {
	dir, base := path.Split(name)
	return path.Base(dir) == ".git" && !slices.Contains([]string{"HEAD", "refs", "config", "hooks"}, base)
}

// paths is a set of paths, each of which stands for all that is below it too.
type paths map[string]bool

func (p paths) add(changes []api.Change) paths {
	for _, change := range changes {
		if change.Type != "directory" || change.Change != "metadata" {
			p[exact(change.Path, change.PathBytes)], p[exact(change.From, change.FromBytes)] = true, true
		} else {
			p[exact(change.Path, change.PathBytes)+"/"] = true // This stands for the directory alone.
		}
	}
	return p
}

func exact(name string, bytes []byte) string {
	if bytes != nil {
		return string(bytes)
	}
	return name
}

func (p paths) has(name string) bool {
	if p[name+"/"] {
		return true
	}
	for ; name != "."; name = path.Dir(name) {
		if p[name] {
			return true
		}
	}
	return false
}

// mostDifferences paths are named, and one more entry counts the rest.
const mostDifferences = 20

// differences returns the first paths that are not as in an earlier survey. It passes over the explained ones,
// and takes a restored one for unchanged if only its change time is new.
func (s survey) differences(before survey, explained, restored paths) []string {
	var names []string
	for name, now := range s {
		was, existed := before[name]
		if now.changed != was.changed && restored.has(name) {
			was.changed = now.changed
		}
		if (!existed || now != was) && !explained.has(name) {
			names = append(names, name)
		}
	}
	for name := range before {
		if _, exists := s[name]; !exists && !explained.has(name) {
			names = append(names, name)
		}
	}
	if slices.Sort(names); len(names) > mostDifferences {
		names = append(names[:mostDifferences], fmt.Sprintf("and %d more", len(names)-mostDifferences))
	}
	return names
}
