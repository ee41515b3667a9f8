package protected

import (
	"cmp"
	"io/fs"
	"iter"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/filedata"
	"clawrun/profiles"
	"clawrun/snapshot"
)

// unknown is the Provenance that vouches for nothing.
type unknown struct{}

func (unknown) Owns(string, uint32, []byte) bool { return false }
func (unknown) OwnsAbsence(string) bool          { return false }
func (unknown) NoteFile(string, uint32, []byte)  {}
func (unknown) Adds(string) bool                 { return false }
func (unknown) Restages(string) bool             { return false }

// dataBefore returns a regular file's old content, or nil. A rollback is planned before that is saved.
func (j *judge) dataBefore(effect snapshot.Effect) []byte {
	data, read := filedata.Whole(effect.Before)
	if !read && !j.Applied {
		data, _ = filedata.Whole(filedata.At(j.absolute(effect.Path), effect.Before.Size()))
	}
	return data
}

// dataAfter returns a regular file's new content. For a rename or a change of metadata, the store has none, so it reads the disk.
func (j *judge) dataAfter(effect snapshot.Effect) (data []byte, read bool) {
	if data, read = filedata.Whole(effect.After); read {
		return data, true
	}
	name := effect.Path
	if !j.Applied {
		name = cmp.Or(effect.From, name)
	}
	if effect.Kind != snapshot.Renamed && effect.Kind != snapshot.Metadata {
		return nil, false
	}
	data, read = filedata.Whole(filedata.At(j.absolute(name), effect.After.Size()))
	return data, read && int64(len(data)) == effect.After.Size()
}

// noteBefore records a protected file's old content as the user's, so that a command such as `git stash pop` may restore it.
func (j *judge) noteBefore(effect snapshot.Effect) {
	absolute := j.absolute(effect.Path)
	if !filedata.IsFile(effect.Before) || effect.Kind != snapshot.Modified && effect.Kind != snapshot.Deleted || inDotGit(absolute) {
		return
	}
	kind := j.loadedAs(absolute)
	always := j.settingsFinding(absolute, snapshot.Effect{After: effect.Before}) != "" || j.isAgentSetting(absolute) || j.isCalledByHook(absolute)
	if !always && kind == nil {
		return
	}
	if data, read := filedata.Whole(effect.Before); read && (always || len(kind.entries(data)) > 0) {
		j.Git.NoteFile(absolute, effect.Before.Mode(), data)
	}
}

// isUsersOwn reports whether an effect leaves a file of a worktree as the user has had it.
func (j *judge) isUsersOwn(effect snapshot.Effect) bool {
	absolute := j.absolute(effect.Path)
	// An older profile is the user's too, but a command may never loosen the one that it runs under.
	isProfile := path.Base(absolute) == profiles.WorkspaceFile && (effect.Kind != snapshot.Added || !j.Git.Adds(path.Dir(absolute)))
	switch {
	case inDotGit(absolute), isProfile, safefs.WithinAny(absolute, j.Settings), j.guarded[absolute] == ownSettings, j.links[absolute] == ownSettings:
	case effect.Kind == snapshot.Deleted:
		return j.Git.OwnsAbsence(absolute)
	case effect.Kind != snapshot.Renamed && filedata.IsFile(effect.After):
		data, read := j.dataAfter(effect)
		return read && j.owns(absolute, effect.After.Mode(), data)
	}
	return false
}

// splitsCommand reports whether holding only this effect, and applying the rest, would leave git inconsistent with the files.
func (j *judge) splitsCommand(effect snapshot.Effect) bool {
	absolute := j.absolute(effect.Path)
	switch dir, name := path.Dir(absolute), path.Base(absolute); {
	case name == ".git":
		// Without its .git file, a new worktree or submodule would be only untracked files.
		return effect.Kind == snapshot.Added && slices.ContainsFunc(slices.Collect(maps.Keys(j.after)), func(marker string) bool {
			return path.Base(marker) == "HEAD" && j.after[marker] != 0
		})
	case inDotGit(absolute), j.isGitDir(dir):
		return effect.Kind == snapshot.Added && name != "HEAD" && j.after[dir+"/HEAD"] != 0
	}
	return j.Git.Restages(absolute) || effect.From != "" && j.Git.Restages(j.absolute(effect.From))
}

// file is a regular file as it is after the effects.
type file struct {
	mode uint32
	data []byte
}

// isBulk reports whether a path is among the thousands that an install changes, and that filesAt is never asked about.
func (j *judge) isBulk(absolute string) bool {
	name, inside := strings.CutPrefix(absolute, j.Workspace+"/")
	return inside && (safefs.Within(name, "node_modules") || safefs.Within(name, ".git/objects"))
}

func (j *judge) withoutBulk(effects iter.Seq[snapshot.Effect]) (kept []snapshot.Effect) {
	for effect := range effects {
		if !j.isBulk(j.absolute(effect.Path)) || effect.From != "" && !j.isBulk(j.absolute(effect.From)) {
			kept = append(kept, effect)
		}
	}
	return kept
}

// filesAt returns the files at and below a path after the effects. known is false if there
// are many, if one cannot be read, or if there is anything else there or on the way.
func (j *judge) filesAt(top string) (files map[string]file, known bool) {
	const most = 256
	if !safefs.WithinAny(top, j.Roots) || j.isBulk(top) || len(safefs.Resolve(top, safefs.FileType).Links) > 0 {
		return nil, false
	}
	files, known = map[string]file{}, true
	_ = filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error { // A failure clears known.
		if err != nil || entry.IsDir() {
			known = known && (err == nil || safefs.IsMissing(err))
			return nil
		}
		info, err := entry.Info()
		if known = known && err == nil && info.Mode().IsRegular() && len(files) < most; !known {
			return fs.SkipAll
		}
		data, read := filedata.Whole(filedata.At(name, info.Size()))
		files[name], known = file{unix.S_IFREG | uint32(info.Mode().Perm()), data}, read
		return nil
	})
	for _, effect := range j.effects() {
		if effect.From != "" {
			delete(files, j.absolute(effect.From))
		}
	}
	for _, effect := range j.effects() {
		switch name := j.absolute(effect.Path); {
		case !known:
			return nil, false
		case !safefs.Within(name, top):
			known = !safefs.Within(top, name) || effect.After.Mode() == 0 || filedata.IsDir(effect.After)
		case filedata.IsFile(effect.After):
			data, read := j.dataAfter(effect)
			files[name], known = file{effect.After.Mode(), data}, read && len(files) < most
		default:
			delete(files, name)
			known = effect.After.Mode() == 0 || filedata.IsDir(effect.After)
		}
	}
	return files, known
}

// InPlace reports whether the roots already are as some effects would leave them.
func InPlace(workspace string, effects iter.Seq[snapshot.Effect]) bool {
	for effect := range effects {
		absolute := snapshot.Operation{Workspace: workspace}.Absolute(effect.Path)
		if now, exists := filedata.OnDisk(absolute); filedata.IsFile(effect.After) && effect.Kind != snapshot.Metadata {
			if !exists || !filedata.Same(now, effect.After) {
				return false
			}
		} else if effect.Kind != snapshot.Deleted || safefs.FileType(absolute) != 0 {
			return false
		}
	}
	return true
}
