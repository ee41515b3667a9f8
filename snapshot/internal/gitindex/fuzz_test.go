package gitindex

import (
	"encoding/binary"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// history returns the indexes that git writes, one after each step, having checked that they name git's objects.
func history(f *testing.F, format string) (indexes [][]byte) {
	f.Helper()
	dir := f.TempDir()
	for _, step := range []string{
		"git init -q --object-format=" + format + " && mkdir d && echo a >a && echo b >d/b && git add .",
		"echo c >d/c && git add . && git write-tree",
		"git update-index --index-version 4 && echo A >a && git add a",
		"git update-index --index-version 2 && git rm -qrf d && echo d >d && git add d && touch later && git add -N later",
	} {
		shell := exec.Command("sh", "-c", step+" && git ls-files -s ':!later'")
		shell.Dir, shell.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
		listed, err := shell.CombinedOutput()
		data, _ := os.ReadFile(filepath.Join(dir, ".git/index"))
		index := Parse(data)
		if err != nil || index == nil {
			f.Fatalf("%s leaves no index: %v\n%s", step, err, listed)
		}
		for word := range strings.FieldsSeq(string(listed)) {
			if id, _ := hex.DecodeString(word); len(id) >= 20 && !slices.Contains(index.Objects(), string(id)) {
				f.Fatalf("after %s, Objects lacks %s", step, word)
			}
		}
		indexes = append(indexes, data)
	}
	return indexes
}

func named(x *Index, name string) []entry {
	return slices.DeleteFunc(slices.Clone(x.entries), func(e entry) bool { return e.name != name })
}

func FuzzMerge(f *testing.F) {
	for _, format := range []string{"sha1", "sha256"} {
		steps := history(f, format)
		for i, data := range steps {
			f.Add(steps[1], steps[2], data, i%2 == 0)
			f.Add(data, data, steps[0], false)
			f.Add(data, data[:len(data)-1], data, false)
			f.Add(slices.Concat(data[:8], []byte{0xff}, data[9:]), data, data, true)
		}
	}
	f.Fuzz(func(t *testing.T, baseData, ourData, theirData []byte, force bool) {
		base, ours, theirs := Parse(baseData), Parse(ourData), Parse(theirData)
		sides := []*Index{base, ours, theirs}
		for _, x := range sides {
			if x != nil && (!x.Same(x) || slices.ContainsFunc(x.Objects(), func(id string) bool { return len(id) != x.hashSize })) {
				t.Fatalf("an index differs from itself, or names odd objects: %x", x.Objects())
			}
		}
		data := Merge(base, ours, theirs, force, func(string) ([]TreeEntry, bool) { return nil, false })
		if data == nil {
			return
		}
		// Parse has to guess the size of the hashes, which is known here.
		merged := &Index{hashSize: ours.hashSize}
		if rest, ok := merged.parseEntries(data); !ok || len(rest) != ours.hashSize || slices.Contains(sides, nil) {
			t.Fatalf("the merge is no index, or was made from none: %q", data)
		}
		if !slices.IsSortedFunc(merged.entries, func(a, b entry) int { return strings.Compare(a.name, b.name) }) {
			t.Error("the merge is out of order")
		}
		for _, e := range slices.Concat(base.entries, ours.entries, theirs.entries, merged.entries) {
			old, our, want := named(base, e.name), named(ours, e.name), named(theirs, e.name)
			if sameEntries(old, want) {
				want = our
			} else if !force && !sameEntries(our, old) && !sameEntries(our, want) {
				t.Errorf("both sides changed %q, and the merge is clean", e.name)
			}
			if got := named(merged, e.name); !sameEntries(got, want) {
				t.Errorf("%q is %v, want %v", e.name, got, want)
			}
		}
	})
}

func TestNamesCannotExpandWithoutBound(t *testing.T) {
	index := func(entries uint32) []byte {
		data := binary.BigEndian.AppendUint32([]byte(signature+"\x00\x00\x00\x04"), entries)
		fixed := make([]byte, statSize+20+2+1) // with nothing to drop from the name before
		data = slices.Concat(data, fixed, []byte(strings.Repeat("a", 50_000)+"\x00"))
		return slices.Concat(data, slices.Repeat(append(fixed, 'b', 0), int(entries)-1), make([]byte, 20))
	}
	if Parse(index(10)) == nil || Parse(index(10_000)) != nil {
		t.Error("a few long names should be read, and half a gigabyte of them should not")
	}
}
