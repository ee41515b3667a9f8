package safefs

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withCanary opens top/root, in which sub/link leads to top/outside. The file there must outlive the test.
func withCanary(t *testing.T) (root *Dir, top string) {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	check(t, errors.Join(os.MkdirAll(top+"/root/sub", 0o700), os.Mkdir(top+"/outside", 0o700)))
	check(t, errors.Join(os.WriteFile(top+"/outside/canary", nil, 0o600), os.Symlink("../../outside", top+"/root/sub/link")))
	root, err = Open(top + "/root")
	check(t, err)
	t.Cleanup(func() {
		root.Close()
		if left, _ := os.ReadDir(top + "/outside"); len(left) != 1 || left[0].Name() != "canary" {
			t.Errorf("outside the root there is %v", left)
		}
	})
	return root, top
}

func TestNoLookupLeavesTheRoot(t *testing.T) {
	root, top := withCanary(t)
	cursor := root.Cursor()
	defer cursor.Close()
	for _, name := range []string{"sub/link", "../outside", "sub/../../outside", top + "/outside"} {
		_, openErr := root.OpenDir(name)
		_, makeErr := root.MkdirAll(name + "/new")
		if _, _, parentErr := cursor.Parent(name + "/canary"); openErr == nil || makeErr == nil || parentErr == nil {
			t.Errorf("%s is reached: %v, %v, %v", name, openErr, makeErr, parentErr)
		}
	}
}

func TestRemoveAllTakesDeepTreesAndFollowsNoLink(t *testing.T) {
	root, top := withCanary(t)
	deep, err := root.MkdirAll("sub" + strings.Repeat("/"+strings.Repeat("x", 200), 25))
	check(t, err)
	deep.Close()
	if check(t, root.RemoveAll("sub")); FileType(top+"/root/sub") != 0 {
		t.Error("the tree is still there")
	}
	check(t, root.RemoveAll("sub"))
}

func TestMoveReplacesNothing(t *testing.T) {
	root, _ := withCanary(t)
	check(t, errors.Join(root.Symlink("1", "a"), root.Symlink("2", "b")))
	if err := root.Move("a", root, "b"); !errors.Is(err, os.ErrExist) {
		t.Errorf("got %v", err)
	}
	check(t, root.Exchange("a", root, "b"))
	if target, err := root.Readlink("a"); target != "2" {
		t.Errorf("after an exchange, a leads to %q: %v", target, err)
	}
}

func TestResolve(t *testing.T) {
	_, top := withCanary(t)
	want := Resolution{Path: top + "/outside/a/b", Missing: top + "/outside/a", Links: []string{top + "/root/sub/link"}}
	if got := Resolve(top+"/root/sub/link/./a/b", FileType); !reflect.DeepEqual(got, want) || !got.Through([]string{top + "/root"}) {
		t.Errorf("got %v, want %v", got, want)
	}
	check(t, os.Symlink("loop", top+"/loop"))
	if got := Resolve(top+"/loop", FileType); got.Missing != top+"/loop" {
		t.Errorf("a loop leads to %v", got)
	}
}

func TestPathsMatchByWholeNames(t *testing.T) {
	for i, c := range []struct{ got, want bool }{
		{Within("/a/b", "/a"), true},
		{Within("/ab", "/a"), false},
		{Within("/a", "/"), true},
		{Matches("/a/*.pem", "/a/x.pem"), true},
		{Matches("/a/*.pem", "/a/b/x.pem"), false},
		{Matches("[a]?*", "[a]?x"), true},
		{Matches("[a]?*", "abx"), false},
		{MatchesAbove([]string{"/a/*"}, "/a/b/c"), true},
		{MatchesAnywhere([]string{"b/c"}, "a/b/c/d"), true},
		{MatchesAnywhere([]string{"b/c"}, "ab/c"), false},
	} {
		if c.got != c.want {
			t.Errorf("case %d is %t", i, c.got)
		}
	}
}

func TestAFailedDurableWriteKeepsTheOldContent(t *testing.T) {
	name := t.TempDir() + "/file"
	check(t, errors.Join(WriteDurably(name, []byte("old")), os.Mkdir(name+".new", 0o700)))
	err := WriteDurably(name, []byte("new"))
	if text, _ := os.ReadFile(name); err == nil || string(text) != "old" {
		t.Errorf("the file has %q: %v", text, err)
	}
}

func TestLockIsExclusiveUntilClosed(t *testing.T) {
	name := t.TempDir() + "/lock"
	for range 2 {
		held, err := Lock(name, 0)
		check(t, err)
		if _, err := Lock(name, 0); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a second lock gives %v", err)
		}
		check(t, held.Close())
	}
}

func TestOpenRegularTakesNoLinkOrDirectory(t *testing.T) {
	_, top := withCanary(t)
	for name, want := range map[string]bool{"/outside/canary": true, "/root/sub/link/canary": false, "/outside": false} {
		file, err := OpenRegular(top + name)
		if _ = file.Close(); (err == nil) != want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
