package gitrepo

import (
	"crypto/sha1" //nolint:gosec // Git names its objects by SHA-1.
	"crypto/sha256"
	"hash"
	"slices"
	"strings"

	"clawrun/internal/format/gitconfig"
	"clawrun/snapshot/internal/gitindex"
	"clawrun/snapshot/internal/reftable"
)

// format is what a repository's config says about its files.
type format struct {
	hashSize int
	tables   bool
	// elsewhere means that the refs are in a place or a form that is not read here.
	elsewhere bool
}

func (f format) newHash() hash.Hash {
	if f.hashSize == sha256.Size {
		return sha256.New()
	}
	return sha1.New() //nolint:gosec // Git names its objects by SHA-1.
}

func (r *repository) format() format {
	if r.configured.hashSize == 0 {
		r.configured.hashSize = sha1.Size
		settings, _ := gitconfig.Parse(r.file("config")) // Git cannot open a repository with a malformed config either.
		for _, setting := range settings {
			switch key := setting.Key(); {
			case key == "extensions.objectformat" && setting.Value == "sha256":
				r.configured.hashSize = sha256.Size
			case key == "extensions.refstorage":
				r.configured.tables, r.configured.elsewhere = setting.Value == "reftable", setting.Value != "reftable" && setting.Value != "files"
			}
		}
	}
	return r.configured
}

// index returns the index of a worktree, made whole if it is split, or nil.
func (r *repository) index(own string) *gitindex.Index {
	return gitindex.Load(r.file(own+"index"), func(shared string) []byte { return r.file(own + shared) })
}

// misfits returns the files that are missing, or that do not fit the rest of the repository.
func (r *repository) misfits() (names []string) {
	format := r.format()
	for _, own := range r.worktrees() {
		// Git ignores a linked worktree that has no gitdir file.
		if own != "" && r.entry(own+"gitdir") == nil {
			continue
		}
		if own != "" && (r.entry(own+"HEAD") == nil || r.entry(own+"commondir") == nil) {
			names = append(names, strings.TrimSuffix(own, "/"))
		}
		// With tables, the files HEAD and refs/heads only keep older versions of git out.
		isStub := r.entry(own+"refs/heads").IsFile() || strings.TrimSpace(string(r.file(own+"HEAD"))) == "ref: refs/heads/.invalid"
		if stack := r.stack(own, reftable.NoLogs); format.tables && (stack.Refs["HEAD"] == reftable.Ref{} || stack.HashSize != format.hashSize) {
			names = append(names, own+tablesList)
		} else if isStub && !format.tables && !format.elsewhere {
			names = append(names, "config")
		}
		if shared := gitindex.Parse(r.file(own + "index")).SharedFile(); shared != "" && r.entry(own+shared) == nil {
			names = append(names, own+shared)
		}
	}
	for _, chain := range chains {
		if slices.ContainsFunc(r.layers(chain), func(name string) bool { return r.entry(name) == nil }) {
			names = append(names, chain.dir+chain.list)
		}
	}
	return names
}

// hasObjectFiles reports whether any loose object or pack is named by a hash of this size.
func (r *repository) hasObjectFiles(hashSize int) bool {
	return slices.ContainsFunc(r.names("objects"), func(dir string) bool {
		return slices.ContainsFunc(r.names("objects/"+dir), func(name string) bool {
			return len(looseID(dir+"/"+name)) == hashSize || len(parseID(strings.TrimSuffix(strings.TrimPrefix(name, "pack-"), ".pack"))) == hashSize
		})
	})
}

// chain is a cache in several layers, each named by a hash in a list.
type chain struct{ dir, list, prefix, suffix string }

var (
	graphChain = chain{"objects/info/commit-graphs/", "commit-graph-chain", "graph-", ".graph"}
	indexChain = chain{"objects/pack/multi-pack-index.d/", "multi-pack-index-chain", "multi-pack-index-", ".midx"}
	chains     = []chain{graphChain, indexChain}
)

func (r *repository) layers(c chain) (names []string) {
	for hash := range strings.FieldsSeq(string(r.file(c.dir + c.list))) {
		if parseID(hash) != "" {
			names = append(names, c.dir+c.prefix+hash+c.suffix)
		}
	}
	return names
}
