package upper

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// files returns the content of each file below dir.
func files(t *rapid.T, dir string) map[string]string {
	found := map[string]string{}
	must(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(name)
			found[strings.TrimPrefix(name, dir)] = string(content)
		}
		return err
	}))
	return found
}

func must(t *rapid.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// scribble removes paths, and replaces them by files whose content is unique.
func scribble(t *rapid.T, dir, label string) {
	paths := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 3)
	for step := range rapid.IntRange(0, 5).Draw(t, label) {
		name := filepath.Join(dir, filepath.Join(paths.Draw(t, "path")...))
		for parent := filepath.Dir(name); parent != dir; parent = filepath.Dir(parent) {
			if info, err := os.Lstat(parent); err == nil && !info.IsDir() {
				must(t, os.Remove(parent))
			}
		}
		must(t, os.RemoveAll(name))
		if rapid.IntRange(0, 3).Draw(t, "kind") > 0 {
			must(t, os.MkdirAll(filepath.Dir(name), 0o755))
			must(t, os.WriteFile(name, []byte(label+strconv.Itoa(step)), 0o644))
		}
	}
}

// What the newest side changed stands, and where it changed nothing the result is the fork.
func TestMergeKeepsTheWritesOfBothSides(t *testing.T) {
	scratch := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		parent, err := os.MkdirTemp(scratch, "")
		must(t, err)
		dir := Dir(parent + "/upper")
		must(t, dir.Prepare())
		scribble(t, string(dir), "base")
		base := files(t, string(dir))
		id, err := dir.Fork()
		must(t, err)
		if copied := files(t, string(dir)); !maps.Equal(copied, base) {
			t.Fatalf("the copy has %v, want %v", copied, base)
		}
		forkDir := dir.forks() + "/" + id + "/upper"
		scribble(t, forkDir, "forked")
		forked := files(t, forkDir)
		untouched := rapid.Bool().Draw(t, "untouched")
		if !untouched {
			scribble(t, string(dir), "newest")
		}
		newest := files(t, string(dir))

		must(t, dir.Merge(func(string) bool { return true }))
		if early := files(t, string(dir)); !maps.Equal(early, newest) {
			t.Fatalf("a mounted fork was merged: %v", early)
		}
		must(t, dir.Merge(func(string) bool { return false }))
		merged := files(t, string(dir))
		if untouched && !maps.Equal(merged, forked) {
			t.Fatalf("got %v, want the fork's %v", merged, forked)
		}
		for name, content := range newest {
			if content != base[name] && merged[name] != content {
				t.Fatalf("the newest %s is lost in %v", name, merged)
			}
		}
		for name := range base {
			if _, kept := newest[name]; !kept && merged[name] != "" {
				t.Fatalf("%s is back in %v", name, merged)
			}
		}
		if left, _ := os.ReadDir(parent); slices.ContainsFunc(left, func(e fs.DirEntry) bool { return e.Name() == "upper.forks" }) {
			t.Fatal("the fork is still there")
		}
	})
}
