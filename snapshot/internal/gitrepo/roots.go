package gitrepo

import (
	"bytes"
	"encoding/binary"
	"strings"

	"clawrun/snapshot/internal/gitindex"
)

// roots returns the objects that `git fsck` starts from, each with a file that names it.
func (r *repository) roots() map[string]string {
	roots := map[string]string{}
	add := func(name string, ids []string) {
		for _, id := range ids {
			if roots[id] == "" {
				roots[id] = name
			}
		}
	}
	var below func(name string, depth int)
	below = func(name string, depth int) {
		const deepest = 64
		add(name, idsInText(r.file(name)))
		for _, child := range r.names(name) {
			if depth < deepest && !strings.HasSuffix(child, ".lock") {
				below(name+"/"+child, depth+1)
			}
		}
	}
	dirs := []string{""}
	for _, worktree := range r.names("worktrees") {
		dirs = append(dirs, "worktrees/"+worktree+"/")
	}
	for _, dir := range dirs {
		for _, name := range []string{"refs", "packed-refs", "HEAD", "logs"} {
			below(dir+name, 0)
		}
		for _, name := range r.names(dir) {
			if name != "index" && !strings.HasPrefix(name, "sharedindex.") {
				continue
			}
			if index := gitindex.Parse(r.file(dir + name)); index != nil {
				add(dir+name, index.Objects())
			}
		}
	}
	const single, chained = "objects/info/commit-graph", "objects/info/commit-graphs/"
	add(single, commitsInGraph(r.file(single)))
	for line := range strings.FieldsSeq(string(r.file(chained + "commit-graph-chain"))) {
		if parseID(line) != "" {
			add(chained+"commit-graph-chain", commitsInGraph(r.file(chained+"graph-"+line+".graph")))
		}
	}
	return roots
}

// idsInText returns those that start the lines of a ref, a list of refs, or a reflog.
func idsInText(text []byte) (ids []string) {
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(strings.TrimPrefix(line, "^")), " ", 3)
		for _, field := range fields[:min(2, len(fields))] {
			if id := parseID(field); id != "" {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// chunk returns a part of a commit graph or a multi-pack index, whose table starts at tableAt.
func chunk(file []byte, tableAt int, name string) []byte {
	const rowSize = 12
	for table := file[min(tableAt, len(file)):]; len(table) >= 2*rowSize && table[0] != 0; table = table[rowSize:] {
		start, end := binary.BigEndian.Uint64(table[4:]), binary.BigEndian.Uint64(table[rowSize+4:])
		if string(table[:4]) == name && start <= end && end <= uint64(len(file)) {
			return file[start:end]
		}
	}
	return nil
}

func commitsInGraph(graph []byte) (ids []string) {
	const headerSize, hashAt, sha256 = 8, 5, 2
	size, list := 20, chunk(graph, headerSize, "OIDL")
	if list != nil && graph[hashAt] == sha256 {
		size = 32
	}
	for ; len(list) >= size; list = list[size:] {
		ids = append(ids, string(list[:size]))
	}
	return ids
}

const multiPackIndex = "objects/pack/multi-pack-index"

// lacksListedPack reports whether the multi-pack index names a pack that is not there.
func (r *repository) lacksListedPack() bool {
	const headerSize = 12
	for name := range bytes.SplitSeq(chunk(r.file(multiPackIndex), headerSize, "PNAM"), []byte{0}) {
		if len(name) > 0 && r.entry("objects/pack/"+string(name)) == nil {
			return true
		}
	}
	return false
}
