package gitrepo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"io"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/reftable"
	"clawrun/snapshot/internal/tree"
)

// repository is a git directory in a draft. Objects go by their raw IDs. What
// cannot be read counts as absent, as it does for git.
type repository struct {
	readsBlobs bool // Otherwise a blob is read without its content.

	*tree.Draft
	dir     string
	packs   []*pack
	loose   map[string][]string // This caches the names in each of the 256 object directories.
	shallow map[string]bool
	unsaved *safefs.Dir // This may hold the changed files whose content is not saved.

	// These are filled in when they are first wanted.
	packed     map[string]string
	stacks     map[[2]string]*reftable.Table
	configured format
}

func (r *repository) path(name string) string { return path.Join(r.dir, name) }

func (r *repository) entry(name string) *tree.Entry {
	entry, _ := r.At(r.path(name))
	return entry
}

func (r *repository) names(dir string) []string {
	names, _ := r.Names(r.path(dir))
	return names
}

// holder returns the tree from which a file's content can be read.
func (r *repository) holder(name string) *tree.Draft {
	if r.unsaved != nil && r.Changed(name) {
		return &tree.Draft{Root: r.unsaved, Owners: r.Owners}
	}
	return r.Draft
}

func (r *repository) Open(name string) (*tree.File, error) { return r.holder(name).Open(name) }

func (r *repository) ReadFile(name string, largest int64) ([]byte, error) {
	return r.holder(name).ReadFile(name, largest)
}

func (r *repository) file(name string) []byte {
	data, _ := r.ReadFile(r.path(name), largestFile)
	return data
}

func (r *repository) exists() bool {
	return r.entry("HEAD") != nil && r.entry("objects") != nil && r.entry("refs") != nil
}

func (r *repository) readShallow() {
	r.shallow = map[string]bool{}
	for _, id := range idsInText(r.file("shallow")) {
		r.shallow[id] = true
	}
}

func (r *repository) open() {
	r.loose = map[string][]string{}
	r.readShallow()
	for _, name := range r.names("objects/pack") {
		if name, isIndex := strings.CutSuffix(name, ".idx"); isIndex {
			r.openPack("objects/pack/" + name)
		}
	}
}

func (r *repository) openPack(name string) {
	index, err := r.Open(r.path(name + ".idx"))
	if err != nil {
		return
	}
	data, err := r.Open(r.path(name + ".pack"))
	if err != nil {
		index.Close()
		return
	}
	p := &pack{name: name, index: index, data: data, hashSize: 20}
	p.count = min(p.number(namesAt-4), index.Size/p.hashSize)
	// With SHA-1, even an index whose every offset is large is shorter than this.
	if index.Size >= namesAt+p.count*(32+8)+2*32 {
		p.hashSize = 32
	}
	r.packs = append(r.packs, p)
}

func (r *repository) close() {
	for _, p := range r.packs {
		p.index.Close()
		p.data.Close()
	}
	r.packs = nil
}

func loosePath(id string) string {
	digits := hex.EncodeToString([]byte(id))
	return "objects/" + digits[:2] + "/" + digits[2:]
}

// looseID returns the ID of the object at a path below objects, or "".
func looseID(name string) string {
	if len(name) < 3 || name[2] != '/' {
		return ""
	}
	return parseID(name[:2] + name[3:])
}

func parseID(digits string) string {
	if len(digits) != 40 && len(digits) != 64 {
		return ""
	}
	id, err := hex.DecodeString(digits)
	if err != nil || !slices.ContainsFunc(id, func(b byte) bool { return b != 0 }) {
		return ""
	}
	return string(id)
}

func (r *repository) hasLoose(id string) bool {
	dir, name := path.Split(loosePath(id))
	if _, listed := r.loose[dir]; !listed {
		r.loose[dir] = r.names(dir)
	}
	_, found := slices.BinarySearch(r.loose[dir], name)
	return found
}

func (r *repository) hasPacked(id string) bool {
	return slices.ContainsFunc(r.packs, func(p *pack) bool {
		_, found := p.find(id)
		return found
	})
}

func (r *repository) has(id string) bool { return r.hasPacked(id) || r.hasLoose(id) }

func (r *repository) read(id string) object {
	for _, p := range r.packs {
		if i, found := p.find(id); found {
			packed, _ := p.read(p.offset(i), 0)
			return packed
		}
	}
	return r.readLoose(id)
}

func (r *repository) readLoose(id string) (found object) {
	file, err := r.Open(r.path(loosePath(id)))
	if err != nil {
		return found
	}
	defer file.Close()
	stream, err := zlib.NewReader(io.NewSectionReader(file, 0, file.Size))
	if err != nil {
		return found
	}
	input := bufio.NewReaderSize(io.LimitReader(stream, largestObject), 64)
	header, _ := input.ReadSlice(0)
	name, _, _ := bytes.Cut(header, []byte{' '})
	if found.kind = map[string]kind{"commit": kindCommit, "tree": kindTree, "tag": kindTag}[string(name)]; r.readsBlobs && string(name) == "blob" {
		found.kind = kindBlob
	}
	if found.kind != 0 {
		found.body, _ = io.ReadAll(input)
	}
	return found
}

// link is an object that another needs.
type link struct {
	id     string
	isBlob bool
}

func (r *repository) links(id string, of object) (links []link) {
	if of.kind == kindTree {
		const directory, submodule = 0o40000, 0o160000
		for _, entry := range treeEntries(of, len(id)) {
			if entry.Mode != submodule { // A submodule's commit is in another repository.
				links = append(links, link{entry.ID, entry.Mode != directory})
			}
		}
		return links
	}
	headers, _, _ := bytes.Cut(of.body, []byte("\n\n"))
	for line := range strings.SplitSeq(string(headers), "\n") {
		key, digits, _ := strings.Cut(line, " ")
		if target := parseID(digits); target != "" && (key == "tree" || key == "object" || key == "parent" && !r.shallow[id]) {
			links = append(links, link{id: target})
		}
	}
	return links
}
