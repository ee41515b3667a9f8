package gitrepo

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"clawrun/snapshot/internal/reftable"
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
	for _, own := range r.worktrees() {
		for _, name := range []string{"refs", packedRefs, "HEAD", "logs"} {
			below(own+name, 0)
		}
		if r.format().tables {
			add(own+tablesList, idsInTables(r.stack(own, reftable.AllLogs)))
		}
		if index := r.index(own); index != nil {
			add(own+"index", index.Objects())
		}
	}
	const single = "objects/info/commit-graph"
	add(single, commitsInGraph(r.file(single)))
	for _, name := range r.layers(graphChain) {
		add(graphChain.dir+graphChain.list, commitsInGraph(r.file(name)))
	}
	return roots
}

func idsInTables(stack *reftable.Table) (ids []string) {
	for name, ref := range stack.Refs {
		if ref.ID != "" && (name == "HEAD" || strings.HasPrefix(name, "refs/")) {
			ids = append(ids, ref.ID)
		}
	}
	for _, log := range stack.Logs {
		ids = append(ids, idsInLog(log)...)
	}
	return ids
}

// idsInText returns the object IDs that start the lines of a ref, a list of refs, or a reflog.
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

// indexOfMissingPack returns a multi-pack index that names a pack that is not there, or "".
func (r *repository) indexOfMissingPack() string {
	const headerSize = 12
	for _, index := range append(r.layers(indexChain), multiPackIndex) {
		if slices.ContainsFunc(bytes.Split(chunk(r.file(index), headerSize, "PNAM"), []byte{0}), func(name []byte) bool {
			return len(name) > 0 && r.entry("objects/pack/"+string(name)) == nil
		}) {
			return index
		}
	}
	return ""
}
