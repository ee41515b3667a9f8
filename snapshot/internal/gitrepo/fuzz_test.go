package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// packed returns what git packs of a few commits, which are alike enough to make deltas.
func packed(f *testing.F, flags string) (index, data []byte) {
	f.Helper()
	dir := f.TempDir()
	shell := exec.Command("sh", "-ec", `git init -q; git config user.name A; git config user.email a@example.com; touch a b c d e f
		for i in 1 2 3; do echo $i >a; git add .; git commit -qm "$(seq 40)"; done; git tag -am tag v1
		name=$(git pack-objects -q --all `+flags+` p </dev/null); mv p-$name.idx p.idx; mv p-$name.pack p.pack
		git verify-pack -v p.idx | grep 'chain length'`)
	shell.Dir, shell.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_DATE=2026-01-02T03:04:05Z", "GIT_COMMITTER_DATE=2026-01-02T03:04:05Z",
	}
	if output, err := shell.CombinedOutput(); err != nil {
		f.Fatalf("%v\n%s", err, output)
	}
	index, err := os.ReadFile(filepath.Join(dir, "p.idx"))
	must(f, err)
	data, err = os.ReadFile(filepath.Join(dir, "p.pack"))
	must(f, err)
	return index, data
}

func (o object) hashesTo(id string) bool {
	name := map[kind]string{kindCommit: "commit", kindTree: "tree", kindTag: "tag"}[o.kind]
	sum := sha1.Sum(fmt.Appendf(nil, "%s %d\x00%s", name, len(o.body), o.body))
	return string(sum[:]) == id
}

func FuzzPack(f *testing.F) {
	genuine := map[string][]byte{} // packs, by their indexes
	for _, flags := range []string{"", "--delta-base-offset"} {
		index, data := packed(f, flags)
		genuine[string(index)] = data
		f.Add(index, data)
		f.Add(index, data[:len(data)/2])
		f.Add(index[:len(index)-60], data)
		f.Add(index, slices.Concat(data[:12], []byte{byte(kindOffsetDelta) << 4, 0}, data[14:])) // its own base
	}
	f.Fuzz(func(t *testing.T, index, data []byte) {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "p.idx"), index, 0o600))
		must(t, os.WriteFile(filepath.Join(dir, "p.pack"), data, 0o600))
		root, err := safefs.Open(dir)
		must(t, err)
		defer root.Close()
		r := &repository{Draft: &tree.Draft{Root: root}, dir: tree.Root}
		r.openPack("p")
		defer r.close()
		p, original := r.packs[0], genuine[string(index)]
		whole, undamaged := original != nil && bytes.Equal(original, data), original != nil && bytes.HasPrefix(original, data)
		for i := range p.count {
			id, uncached := p.id(i), *p
			uncached.bases = nil
			got, err := p.read(p.offset(i), 0)
			again, _ := uncached.read(p.offset(i), 0)
			switch at, found := p.find(id); {
			case found && p.id(at) != id:
				t.Fatalf("looked for %x, and found %x", id, p.id(at))
			case !reflect.DeepEqual(got, again):
				t.Fatalf("%x is %v, but %v without the cache", id, got, again)
			case got.kind == kindOffsetDelta, got.kind == kindIDDelta, got.kind == kindBlob && got.body != nil:
				t.Fatalf("%x is left as %v", id, got)
			case undamaged && err == nil && got.kind != kindBlob && !got.hashesTo(id):
				t.Fatalf("%x has the wrong content %q", id, got.body)
			case whole && (!found || err != nil):
				t.Fatalf("%x of git's own pack cannot be read: %v", id, err)
			}
			for _, to := range r.links(id, got) {
				if has := r.hasPacked(to.id); whole && !has {
					t.Fatalf("%x leads to %x, which git did not pack", id, to.id)
				}
			}
		}
	})
}

func FuzzPatch(f *testing.F) {
	const copyRange = 0x91 // with one byte each of offset and length
	base, delta := []byte("hello, world"), []byte{12, 8, copyRange, 7, 5, 3, 'w', 'e', 'b'}
	if got, err := patch(base, delta); string(got) != "worldweb" {
		f.Fatalf("got %q, %v", got, err)
	}
	for end := range len(delta) + 1 {
		f.Add(base, delta[:end])
	}
	f.Add(base[:9], delta)
	f.Add(append(base, '!'), delta)
	f.Fuzz(func(t *testing.T, base, delta []byte) {
		result, err := patch(base, delta)
		input := bytes.NewReader(delta)
		from, _ := binary.ReadUvarint(input)
		to, _ := binary.ReadUvarint(input)
		if err == nil && (from != uint64(len(base)) || to != uint64(len(result))) {
			t.Fatalf("a delta from %d bytes to %d took %d to %d", from, to, len(base), len(result))
		}
	})
}
