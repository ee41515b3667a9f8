package installs

import (
	"os"
	"path"
	"slices"
	"testing"
	"time"

	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

// rig is one cache, whose upper the test writes as an overlay would.
type rig struct {
	*testing.T
	tracker Tracker
	layer   reach.CacheLayer
}

func newRig(t *testing.T) *rig {
	t.Helper()
	return &rig{T: t, layer: reach.CacheLayer{Root: t.TempDir(), Upper: t.TempDir()}}
}

func (r *rig) watch() *Watch {
	time.Sleep(20 * time.Millisecond) // File times move only with the clock's tick.
	caches := Caches{Layers: []reach.CacheLayer{r.layer}, Disposable: []string{"__pycache__"}}
	return r.tracker.Watch(caches, []string{r.layer.Root + "/bin/*", r.layer.Root + "/lib/python*/site-packages"})
}

func (r *rig) write(dir, name string) {
	if err := os.MkdirAll(path.Dir(path.Join(dir, name)), 0o755); err != nil {
		r.Fatal(err)
	} else if err := os.WriteFile(path.Join(dir, name), []byte(dir), 0o644); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) expect(w *Watch, names ...string) {
	r.Helper()
	for i := range names {
		names[i] = path.Join(r.layer.Root, names[i])
	}
	if got := w.Take().Changed; !slices.Equal(got, names) {
		r.Errorf("got %q, want %q", got, names)
	}
}

func TestOnlyNewInstallsCount(t *testing.T) {
	r := newRig(t)
	w := r.watch()
	for _, name := range []string{"bin/a", "pkg/mod/a", "lib/python3.12/site-packages/a/a.py"} {
		r.write(r.layer.Upper, name)
	}
	r.expect(w, "bin/a", "lib/python3.12/site-packages")
	r.expect(w)

	w = r.watch()
	r.write(r.layer.Upper, "lib/python3.12/site-packages/__pycache__/a.pyc")
	r.write(r.layer.Upper, "bin/b")
	r.expect(w, "bin/b")
}

func TestAnInstallBelongsToItsWriter(t *testing.T) {
	r := newRig(t)
	installer, bystander, server := r.watch(), r.watch(), r.watch()
	installer.Writing(r.layer.Root + "/bin/a")
	r.write(r.layer.Upper, "bin/a")
	r.expect(bystander)
	r.expect(installer, "bin/a")
	r.expect(server)
}

func TestCopyLeavesOutWhatTheUserChangedLater(t *testing.T) {
	r := newRig(t)
	r.write(r.layer.Upper, "lib/stale")
	w := r.watch()
	r.write(r.layer.Root, "lib/stale")
	r.write(r.layer.Upper, "lib/new")
	to := t.TempDir()
	if err := w.Copy(r.layer.Root+"/lib", r.layer.Root, to); err != nil {
		t.Fatal(err)
	}
	if entries, _ := os.ReadDir(to + "/lib"); len(entries) != 1 || entries[0].Name() != "new" {
		t.Errorf("copied %v", entries)
	}
}

func TestASymlinkInAnUpperIsNotFollowed(t *testing.T) {
	r, elsewhere, to := newRig(t), t.TempDir(), t.TempDir()
	w := r.watch()
	r.write(elsewhere, "secret")
	if err := os.Symlink(elsewhere, r.layer.Upper+"/bin"); err != nil {
		t.Fatal(err)
	}
	r.expect(w)
	_ = w.Copy(r.layer.Root+"/bin/secret", r.layer.Root, to)
	if entries, _ := os.ReadDir(to); len(entries) > 0 {
		t.Errorf("copied %v", entries)
	}
}

// BenchmarkNothingInstalled is what every command pays.
func BenchmarkNothingInstalled(b *testing.B) {
	profile, err := profiles.Library("").Load(profiles.Default)
	if err != nil {
		b.Fatal(err)
	}
	places := profiles.Places{Home: b.TempDir(), Getenv: func(string) string { return "" }}
	var caches Caches
	for _, root := range places.Expand(profile.Filesystem.Caches) {
		caches.Layers = append(caches.Layers, reach.CacheLayer{Root: root, Upper: b.TempDir()})
	}
	var tracker Tracker
	for b.Loop() {
		tracker.Watch(caches, places.Expand(profile.Filesystem.Installs)).Take()
	}
}
