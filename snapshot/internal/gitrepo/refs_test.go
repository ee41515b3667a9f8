package gitrepo

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func FuzzPackedRefs(f *testing.F) {
	id := strings.Repeat("1", 40)
	tag := id + " refs/tags/v1\n^" + id + "\n"
	text := "# pack-refs with: peeled fully-peeled sorted \n" + id + " refs/heads/main\n" + tag + id + " refs/tags/v2\n"
	if got := withoutPacked([]byte(text), func(name string) bool { return name == "refs/tags/v1" }); string(got) != strings.Replace(text, tag, "", 1) {
		f.Fatalf("without the tag, it is %q", got)
	}
	f.Add(text, "refs/tags/v1")
	f.Add(id+" refs/../../outside\n"+id+" HEAD", "HEAD")
	f.Fuzz(func(t *testing.T, text, gone string) {
		want := parsePacked([]byte(text))
		for name := range want {
			if !strings.HasPrefix(name, "refs/") || slices.Contains(strings.Split(name, "/"), "..") {
				t.Fatalf("%q would be written outside refs", name)
			}
		}
		delete(want, gone)
		if got := parsePacked(withoutPacked([]byte(text), func(name string) bool { return name == gone })); !maps.Equal(got, want) {
			t.Fatalf("without %q, it has %v", gone, got)
		}
	})
}

func TestLocator(t *testing.T) {
	locator := NewLocator(func(name string) bool {
		dir := name[:strings.LastIndex(name, "/")+1]
		return slices.Contains([]string{"/bare/", "/w/.git/modules/sub/"}, dir)
	})
	for name, want := range map[string]string{
		"/w/.git/anything": "/w/.git", "/w/.git/modules/sub/refs/heads/x": "/w/.git/modules/sub", "/w/.git/modules/sub/other": "/w/.git",
		"/bare/worktrees/a/HEAD": "/bare", "/bare/packed-refs.lock": "/bare", "/bare/checkout/notes": "", "/bare/NOTES": "", "/w/refs/x": "", "/w/.git": "",
	} {
		if got, _, _ := locator.Split(name); got != want {
			t.Errorf("%s is in %q, want %q", name, got, want)
		}
	}
}
