package gitindex

import (
	"crypto/sha1"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// afterGit returns the git directory that a script leaves, and what the script prints.
func afterGit(t testing.TB, script string) (read func(name string) []byte, output string) {
	t.Helper()
	dir := t.TempDir()
	shell := exec.Command("sh", "-ec", "git init -q; git config user.name A; git config user.email a@example.com; "+script)
	shell.Dir, shell.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	printed, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
	return func(name string) []byte {
		data, _ := os.ReadFile(filepath.Join(dir, ".git", name))
		return data
	}, string(printed)
}

func FuzzLoad(f *testing.F) {
	// Its bitmaps have long runs of either bit, and literal words.
	read, want := afterGit(f, `git config splitIndex.maxPercentChange 100; touch $(seq 100 399); git add .; git update-index --split-index
		git rm -qf $(seq 100 239) 301; echo x | tee 300 399 new >/dev/null; git add .; git ls-files -s`)
	data := read("index")
	whole, got := Load(data, read), ""
	for _, e := range whole.entries {
		got += fmt.Sprintf("%o %x %d\t%s\n", e.mode(), e.fixed[statSize:][:whole.hashSize], whole.stage(e), e.name)
	}
	if got != want || Parse(data).SharedFile() == "" {
		f.Fatalf("the split index reads as\n%s", got)
	}
	shared := read(Parse(data).SharedFile())
	f.Add(data, shared)
	f.Add(data, data)
	f.Add(shared, []byte{})
	f.Fuzz(func(t *testing.T, data, shared []byte) {
		x := Load(data, func(string) []byte { return shared })
		if x.SharedFile() != "" {
			t.Fatal("it is still split")
		}
		x.SparseTrees(func([]byte) string { return "" })
	})
}

func TestSparseTreesAreGits(t *testing.T) {
	read, want := afterGit(t, `mkdir -p in/deep in.x out; touch in/deep/a in/b in.x/c out/d top; git add .; git commit -qm first
		git sparse-checkout set --sparse-index in; git ls-tree -d -r HEAD; git rev-parse HEAD^{tree}`)
	count := 0
	Parse(read("index")).SparseTrees(func(body []byte) string {
		id := sha1.Sum(fmt.Appendf(nil, "tree %d\x00%s", len(body), body))
		if count++; !strings.Contains(want, fmt.Sprintf("%x", id)) {
			t.Errorf("git has no tree %q", body)
		}
		return string(id[:])
	})
	if count != 3 {
		t.Errorf("%d trees, and not those of the top, in and in/deep", count)
	}
}
