package gitrepo

import (
	"strings"

	"clawrun/snapshot/internal/tree"
)

// removeOrphanLogs takes away the log file of each ref that the draft leaves without its ref, as git would.
// Such a log blocks any ref that needs a directory of that name, and then makes git gc fail.
func (g guard) removeOrphanLogs() (err error) {
	if g.planned.format().tables || g.planned.format().elsewhere {
		return nil
	}
	names := map[string]bool{}
	for _, change := range g.planned.Changes {
		switch name := strings.TrimPrefix(change.Path, g.now.dir+"/"); {
		case name == packedRefs:
			for _, ref := range differing(g.now.packedRefs(), g.planned.packedRefs()) {
				names[ref] = true
			}
		case strings.HasPrefix(name, "refs/") && change.Before.IsFile(), strings.HasPrefix(name, "logs/refs/") && !change.Before.IsFile():
			names[strings.TrimPrefix(name, "logs/")] = true
		}
	}
	var files []tree.Change
	for name := range names {
		if ref := g.planned.entry(name); ref != nil && !ref.IsDir() || g.planned.packedRefs()[name] != "" || !g.planned.entry("logs/"+name).IsFile() {
			continue
		}
		file := tree.Change{Path: g.planned.path("logs/" + name)}
		if file.Before, err = g.planned.Hashed(file.Path); err != nil {
			return err
		}
		files = append(files, file)
	}
	return g.planned.Put(files)
}
