package overlayfs

import (
	"errors"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openUpper(t *testing.T) *safefs.Dir {
	t.Helper()
	upper := t.TempDir()
	t.Chdir(upper)
	dir, err := safefs.Open(upper)
	must(t, err)
	t.Cleanup(func() { dir.Close() })
	return dir
}

func marked(name, value string) error {
	return errors.Join(os.Mkdir(name, 0o700), unix.Setxattr(name, "user.overlay.opaque", []byte(value), 0))
}

func TestWhatAnEntryStandsFor(t *testing.T) {
	dir := openUpper(t)
	for _, c := range []struct {
		name string
		made error
		want Kind
	}{
		{"file", os.WriteFile("file", nil, 0o600), File},
		{"dir", os.Mkdir("dir", 0o700), Merged},
		{"link", os.Symlink("dir", "link"), File},
		{"whiteout", unix.Mknod("whiteout", unix.S_IFCHR, 0), Whiteout},
		{"fifo", unix.Mkfifo("fifo", 0o600), Special},
		{"opaque", marked("opaque", "y"), Opaque},
		// The kernel's "x" only says that the directory has whiteouts in it.
		{"x", marked("x", "x"), Merged},
	} {
		must(t, c.made)
		if got, _, err := Entry(dir, c.name); got != c.want || err != nil {
			t.Errorf("%s: got %v, %v, want %v", c.name, got, err, c.want)
		}
	}
	if _, _, err := Entry(dir, "missing"); !safefs.IsMissing(err) {
		t.Errorf("a missing name gave %v", err)
	}
}

func TestEachGoesInOrderAndPassesOverWhatVanishes(t *testing.T) {
	dir := openUpper(t)
	for _, name := range []string{"d/c", "d/a", "d/b"} {
		must(t, os.MkdirAll(name, 0o700))
	}
	for _, c := range []struct {
		dir      string
		failures map[string]error
		want     []string
		err      error
	}{
		{"d", nil, []string{"a", "b", "c"}, nil},
		{"d", map[string]error{"a": unix.ENOENT, "c": unix.ENOENT}, []string{"a", "b", "c"}, nil},
		{"d", map[string]error{"b": unix.EIO}, []string{"a", "b"}, unix.EIO},
		{"missing", nil, nil, nil},
	} {
		var got []string
		err := Each(dir, c.dir, func(_ *safefs.Dir, name string) error {
			got = append(got, name)
			return c.failures[name]
		})
		if !slices.Equal(got, c.want) || !errors.Is(err, c.err) {
			t.Errorf("%+v: visited %v, with %v", c, got, err)
		}
	}
}
