package view

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"clawrun/sandbox/reach"
)

// fakeHome makes a home with a key, a token, a cache and a workspace. Planning only reads it.
func fakeHome(t *testing.T) (home string, files reach.Files) {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, name := range []string{".ssh/id", ".ssh/known_hosts", ".npmrc", ".cache/entry", "dotfiles/key", "state/db", "work/.env"} {
		must(t, os.MkdirAll(filepath.Dir(home+"/"+name), 0o700))
		must(t, os.WriteFile(home+"/"+name, []byte("name=me\nsecret\n"), 0o600))
	}
	return home, reach.Files{Home: home, Roots: []string{home + "/work"}, Hidden: []string{home + "/.ssh"}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func planFor(files reach.Files, mounts ...*mountinfo.Info) (*planner, error) {
	host := &Host{
		Sealed:     []string{files.Home + "/state"},
		Redact:     func(content []byte) []byte { return bytes.ReplaceAll(content, []byte("secret\n"), nil) },
		ResolvConf: func(string) string { return "" },
	}
	return makePlan(host, &table{append(mounts, &mountinfo.Info{ID: 1, Root: "/", Mountpoint: "/", FSType: "ext4"})}, files)
}

func (p *planner) pieceAt(path string) (piece, bool) {
	if i := slices.IndexFunc(p.Pieces, func(next piece) bool { return next.Path == path }); i >= 0 {
		return p.Pieces[i], true
	}
	return piece{}, false
}

func TestEveryWayToASecretIsHidden(t *testing.T) {
	home, files := fakeHome(t)
	must(t, os.Symlink("../dotfiles/key", home+"/.ssh/linked"))
	must(t, os.Symlink("../.ssh/id", home+"/work/planted"))
	files.Hidden = append(files.Hidden, home+"/work/.e*")
	files.Readable = []string{home + "/.ssh/known_hosts", home + "/state/db", home + "/work/planted"}
	p, err := planFor(files, &mountinfo.Info{ID: 2, Root: home, Mountpoint: "/second-mount", FSType: "ext4"})
	must(t, err)
	for _, name := range []string{home + "/.ssh/id", home + "/dotfiles/key", home + "/state/db", home + "/work/.env", "/second-mount/.ssh/id"} {
		if p.hiddenBy(name) == "" {
			t.Errorf("%s is visible", name)
		}
	}
	if next, found := p.pieceAt(home + "/.ssh/known_hosts"); !found || next.Kind != bound {
		t.Errorf("the readable file is mounted as %+v", next)
	}
	if !slices.ContainsFunc(p.Pieces, func(next piece) bool {
		return slices.ContainsFunc(next.Gone, func(gone string) bool { return strings.HasSuffix(gone, ".ssh") })
	}) {
		t.Errorf("no overlay has a whiteout for .ssh: %+v", p.Pieces)
	}
	if masks := p.Masks[home+"/work"]; !slices.Contains(masks.Covered, ".env") {
		t.Errorf("the workspace's masks are %+v", masks)
	}
	if !slices.IsSortedFunc(p.Pieces, func(a, b piece) int { return strings.Compare(a.Path, b.Path) }) {
		t.Error("a mount would come before its parent")
	}
}

func TestARootInAHiddenPlaceIsRefused(t *testing.T) {
	home, files := fakeHome(t)
	files.Hidden = []string{home + "/work"}
	if _, err := planFor(files); err == nil || !strings.Contains(err.Error(), "clawrun allow path "+home+"/work") {
		t.Errorf("got %v", err)
	}
	files.OwnRoots = true
	_, err := planFor(files)
	must(t, err)
}

func TestARedactedFileIsACopy(t *testing.T) {
	home, files := fakeHome(t)
	files.Redacted = []string{home + "/.npmrc"}
	p, err := planFor(files)
	must(t, err)
	if shown := p.Files[home+"/.npmrc"].Content; shown != "name=me\n" || !slices.Equal(p.Redacted, files.Redacted) {
		t.Errorf("the copy has %q, and %q are listed as redacted", shown, p.Redacted)
	}
}

func TestCachesGetALayerUnlessTheyAreReal(t *testing.T) {
	home, files := fakeHome(t)
	files.Caches, files.Prefixes = []string{home + "/.cache", home + "/new", home + "/.ssh", home + "/work/build"}, []string{home + "/absent"}
	for writeThrough, kind := range []pieceKind{cache, shared} {
		files.RealCaches = writeThrough == 1
		p, err := planFor(files)
		must(t, err)
		for name, want := range map[string]pieceKind{"/.cache": kind, "/new": private} {
			if next, found := p.pieceAt(home + name); !found || next.Kind != want {
				t.Errorf("%s is %+v, want the kind %d", name, next, want)
			}
		}
		for _, name := range []string{"/.ssh", "/work/build", "/absent"} {
			if next, found := p.pieceAt(home + name); found {
				t.Errorf("%s got the mount %+v", name, next)
			}
		}
	}
}

func TestOnlyAGrantedSocketIsMounted(t *testing.T) {
	home, files := fakeHome(t)
	for _, name := range []string{"/granted", "/other", "/state/daemon"} {
		must(t, unix.Mknod(home+name, unix.S_IFSOCK|0o600, 0))
	}
	files.Sockets = []string{home + "/granted", home + "/state/daemon", home + "/.npmrc"}
	p, err := planFor(files)
	must(t, err)
	sockets := slices.DeleteFunc(p.Pieces, func(next piece) bool { return next.Type != unix.S_IFSOCK })
	if len(sockets) != 1 || sockets[0].Source != home+"/granted" {
		t.Errorf("the sockets are %+v", sockets)
	}
}
