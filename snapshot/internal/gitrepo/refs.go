package gitrepo

import (
	"io/fs"
	"maps"
	"path"
	"strings"

	"clawrun/snapshot/internal/reftable"
)

// Git keeps refs either in files, which lie over those in packed-refs, or in a stack of tables.
// Each linked worktree has its own HEAD, and with tables a stack of its own.
const (
	packedRefs          = "packed-refs"
	tablesDir, listName = "reftable", "tables.list"
	tablesList          = tablesDir + "/" + listName
	stash               = "refs/stash"
	largestFile         = 1 << 30
)

// tableNames returns the files that a list names, oldest first.
func tableNames(list []byte) []string { return strings.Fields(string(list)) }

// readStack returns the listed tables as one. It takes lastLog as reftable.Parse does.
func readStack(list []byte, lastLog string, read func(name string) ([]byte, error)) (*reftable.Table, error) {
	stack := reftable.New(0)
	for _, name := range tableNames(list) {
		if strings.Contains(name, "/") {
			return nil, fs.ErrInvalid
		}
		data, err := read(name)
		if err != nil {
			return nil, err
		}
		table, err := reftable.Parse(data, lastLog)
		if err != nil {
			return nil, err
		}
		stack.Apply(table)
	}
	return stack, nil
}

// stack returns the tables of the repository, or with own those of a worktree. It is empty if any cannot be read.
func (r *repository) stack(own, lastLog string) *reftable.Table {
	key := [2]string{own, lastLog}
	if r.stacks[key] == nil {
		stack, err := readStack(r.file(own+tablesList), lastLog, func(name string) ([]byte, error) {
			return r.ReadFile(r.path(own+tablesDir+"/"+name), reftable.Largest)
		})
		if err != nil {
			stack = reftable.New(0)
		}
		if r.stacks == nil {
			r.stacks = map[[2]string]*reftable.Table{}
		}
		r.stacks[key] = stack
	}
	return r.stacks[key]
}

// worktrees returns each worktree's directory in the repository, with a trailing slash. The main one has "".
func (r *repository) worktrees() []string {
	dirs := []string{""}
	for _, name := range r.names("worktrees") {
		dirs = append(dirs, "worktrees/"+name+"/")
	}
	return dirs
}

// parsePacked returns the refs of a packed-refs file, each as its own file would have it.
func parsePacked(text []byte) map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(string(text)) {
		if digits, name, _ := strings.Cut(strings.TrimSpace(line), " "); parseID(digits) != "" && fs.ValidPath(name) && strings.HasPrefix(name, "refs/") {
			refs[name] = digits
		}
	}
	return refs
}

func (r *repository) packedRefs() map[string]string {
	if r.packed == nil {
		r.packed = parsePacked(r.file(packedRefs))
		for name, digits := range r.packed {
			r.packed[name] = parseID(digits)
		}
	}
	return r.packed
}

// ref returns the object that a ref leads to, or "". A linked worktree's HEAD is worktrees/NAME/HEAD.
func (r *repository) ref(name string) string {
	const deepest = 5
	for range deepest {
		ref := r.readRef(name)
		if !strings.HasPrefix(ref.Target, "refs/") {
			return ref.ID
		}
		name = path.Clean(ref.Target)
	}
	return ""
}

func (r *repository) readRef(name string) reftable.Ref {
	if r.format().tables {
		own := ""
		if strings.HasPrefix(name, "worktrees/") {
			own, name = path.Split(name)
		}
		return r.stack(own, reftable.NoLogs).Refs[name]
	}
	text := strings.TrimSpace(string(r.file(name)))
	if target, symbolic := strings.CutPrefix(text, "ref:"); symbolic {
		return reftable.Ref{Target: strings.TrimSpace(target)}
	}
	// Git ignores all that follows the ID and a space.
	for digits := range strings.FieldsSeq(text) {
		return reftable.Ref{ID: parseID(digits)}
	}
	return reftable.Ref{ID: r.packedRefs()[name]}
}

// refs returns the object of each ref below refs/ that is not symbolic.
func (r *repository) refs() map[string]string {
	refs := map[string]string{}
	if r.format().tables {
		for name, ref := range r.stack("", reftable.NoLogs).Refs {
			if strings.HasPrefix(name, "refs/") && ref.ID != "" {
				refs[name] = ref.ID
			}
		}
		return refs
	}
	maps.Copy(refs, r.packedRefs())
	for _, name := range r.looseRefs("refs") {
		if id := r.readRef(name).ID; id != "" {
			refs[name] = id
		}
	}
	return refs
}

func (r *repository) looseRefs(dir string) (names []string) {
	for dirs := []string{dir}; len(dirs) > 0; dirs = dirs[1:] {
		for _, name := range r.names(dirs[0]) {
			if name = dirs[0] + "/" + name; r.entry(name).IsDir() {
				dirs = append(dirs, name)
			} else if !strings.HasSuffix(name, ".lock") {
				names = append(names, name)
			}
		}
	}
	return names
}

// logged returns the objects that a ref's log names.
func (r *repository) logged(name string) (ids []string) {
	if !r.format().tables {
		return idsInText(r.file("logs/" + name))
	}
	for key, log := range r.stack("", name).Logs {
		if key.Ref == name {
			ids = append(ids, idsInLog(log)...)
		}
	}
	return ids
}

func idsInLog(log reftable.Log) (ids []string) {
	for _, id := range []string{log.Old, log.New} {
		if strings.Trim(id, "\x00") != "" {
			ids = append(ids, id)
		}
	}
	return ids
}
