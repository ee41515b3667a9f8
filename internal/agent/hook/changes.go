package hook

import (
	"encoding/json"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/fileedit"
)

// Changes returns what an edit tool is asked to do to its files, or nil if its input does not tell that exactly.
func (e Event) Changes(files Files) []fileedit.Change {
	switch t := e.tool(); {
	case t.use != Edits || files.Ambiguity != nil:
		return nil
	case t.patch != "":
		return e.patchChanges(e.text(t.patch))
	case len(files.Paths) != 1:
		return nil
	}
	input, name := inputs(e.Input), files.Paths[0]
	if content, given := input.text("content"); given && input.hasOnly("content") {
		return []fileedit.Change{{Action: fileedit.Write, Path: name, Content: []byte(content)}}
	}
	list := []inputs{input}
	if e.has("edits") {
		if list = nil; !input.hasOnly("edits") || json.Unmarshal(input["edits"], &list) != nil {
			return nil
		}
	}
	var changes []fileedit.Change
	for _, item := range list {
		replacement, exact := item.replacement()
		if !exact {
			return nil
		}
		// OpenClaw matches all its edits against the original, and the others match each against the result of the one before.
		if e.Agent != OpenClaw || changes == nil {
			changes = append(changes, fileedit.Change{Action: fileedit.Replace, Path: name})
		}
		last := &changes[len(changes)-1]
		last.Replacements = append(last.Replacements, replacement)
	}
	return changes
}

func (e Event) patchChanges(patch string) []fileedit.Change {
	changes, f := fileedit.ParsePatch(patch), &finder{Event: e, seen: map[string]bool{}}
	for i := range changes {
		change := &changes[i]
		// The resolved path is a symlink's target, which is not what would be removed.
		if removes := change.Action == fileedit.Delete || change.MoveTo != ""; removes && safefs.FileType(filepath.Clean(f.spelled(e.Dir, change.Path))) == unix.S_IFLNK {
			return nil
		}
		if change.Path = f.add(e.Dir, change.Path); change.MoveTo != "" {
			change.MoveTo = f.add(e.Dir, change.MoveTo)
		}
	}
	return changes
}

// inputs is a tool's input, or one item in its list of edits.
type inputs map[string]json.RawMessage

func (in inputs) text(key string) (string, bool) {
	var value *string
	if json.Unmarshal(in[key], &value) != nil || value == nil {
		return "", false
	}
	return *value, true
}

// hasOnly reports whether there is no other key that could bear on the result, as a later release of the agent may add.
func (in inputs) hasOnly(keys ...string) bool {
	for key, value := range in {
		if isGiven(value) && !slices.Contains(keys, key) && !isPathKey(key) && key != "instruction" && key != "description" {
			return false
		}
	}
	return true
}

func (in inputs) replacement() (r fileedit.Replacement, exact bool) {
	forAll := []string{"replace_all", "replaceAll", "allow_multiple"}
	for _, key := range forAll {
		var all bool
		if isGiven(in[key]) && json.Unmarshal(in[key], &all) != nil {
			return r, false
		}
		r.All = r.All || all
	}
	for _, keys := range [][]string{{"old_string", "new_string"}, {"oldString", "newString"}, {"oldText", "newText"}} {
		var hasOld, hasNew bool
		r.Old, hasOld = in.text(keys[0])
		if r.New, hasNew = in.text(keys[1]); hasOld && hasNew {
			return r, in.hasOnly(slices.Concat(keys, forAll)...)
		}
	}
	return r, false
}
