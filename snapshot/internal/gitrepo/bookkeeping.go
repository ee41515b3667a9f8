package gitrepo

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"clawrun/snapshot/internal/tree"
)

// Inside returns the part of a path that follows its git directory, and whether it has one.
func Inside(absolute string) (string, bool) {
	at := strings.LastIndex(absolute, "/.git/")
	if at < 0 {
		return "", false
	}
	return absolute[at+len("/.git/"):], true
}

// IsBookkeeping reports whether a change in a git directory holds nobody's work,
// and so gives way to a later one: that of a reflog, of what the last command of some
// kind left, or of a file that git wrote again as it was.
func IsBookkeeping(absolute string, change tree.Change) bool {
	name, inside := Inside(absolute)
	if !inside || change.Before.IsDir() || change.After.IsDir() {
		return false
	}
	name = "/" + name
	if strings.Contains(name, "/logs/refs/") || strings.HasSuffix(name, "/logs/HEAD") {
		// The stash's log is the stash.
		return !strings.HasPrefix(name, "/refs/") && !strings.HasSuffix(name, "/logs/refs/stash")
	}
	return change.Before.Equivalent(change.After) || !strings.Contains(name, "/refs/") &&
		(slices.Contains([]string{"ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "AUTO_MERGE", "gc.log"}, path.Base(name)) ||
			strings.HasSuffix(name, "/info/refs") || strings.HasSuffix(name, "/objects/info/packs"))
}

// PackedSince returns the refs whose files a change set would make or remove, and that
// git has since written to packed-refs: there, the change would miss them or hide them.
func PackedSince(draft *tree.Draft, root string, changes []tree.Change, since tree.Time) (conflicts []tree.Conflict) {
	files, packed := &repository{Draft: draft}, map[string]string{}
	for _, change := range changes {
		if !strings.Contains(change.Path, "refs/") || change.Before.IsFile() == change.After.IsFile() {
			continue
		}
		ref, _ := Inside(path.Join(root, change.Path))
		list := strings.TrimSuffix(change.Path, ref) + "packed-refs"
		if !strings.HasPrefix(ref, "refs/") {
			continue
		}
		if _, read := packed[list]; !read {
			if packed[list] = ""; !slices.ContainsFunc(changes, func(other tree.Change) bool { return other.Path == list }) {
				packed[list] = string(files.file(list))
			}
		}
		if !strings.Contains(packed[list], " "+ref+"\n") {
			continue
		}
		left, _ := change.Before.Bytes(draft.Blobs, 1<<10)
		switch loose, rewritten := files.file(change.Path), files.entry(list).Mtime.After(since); {
		case change.After.IsFile():
			if loose == nil && rewritten && !draft.Force {
				conflicts = append(conflicts, tree.Conflict{Path: change.Path, Reason: "may have changed, in git's packed-refs"})
			}
		// What the ref was before is then gone from packed-refs, and history never had it.
		case strings.Contains(packed[list], strings.TrimSpace(string(left))+" "+ref+"\n"), rewritten && !bytes.Equal(loose, left):
			conflicts = append(conflicts, tree.Conflict{Path: change.Path, Reason: ReasonPacked})
		}
	}
	return conflicts
}
