package bucket

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestDirectoryRefusesWhatIsNotPlain(t *testing.T) {
	root, outside, ctx := t.TempDir(), t.TempDir(), t.Context()
	b := open(t, "file://"+root, nil)
	check(t, os.WriteFile(outside+"/canary", []byte("kept"), 0o600))
	check(t, b.Put(ctx, "plain", nil))
	check(t, os.Symlink(outside, root+"/folder"))
	check(t, os.Symlink(outside+"/canary", root+"/link"))
	check(t, os.Symlink("plain", root+"/near"))
	check(t, unix.Mkfifo(root+"/fifo", 0o600))
	check(t, os.WriteFile(root+"/.new-unfinished", nil, 0o600))
	wantNames(t, b, "", "", "fifo", "folder", "link", "near", "plain")
	check(t, unix.Mknod(root+"/device", unix.S_IFCHR|0o600, 0)) // Anyone may make device 0, which no driver has.
	for _, name := range []string{"folder/canary", "folder/new/a", "link", "near", "fifo", "fifo/a", "device"} {
		_, err := b.Get(ctx, name, 10)
		refused(t, err, "not a plain file")
		refused(t, b.Put(ctx, name, []byte("lost")), "not a plain file")
	}
	_, err := names(ctx, b, "folder", "")
	refused(t, err, "not a plain file")
	refused(t, b.Delete(ctx, "folder/canary"), "not a plain file")
	check(t, b.Delete(ctx, "link"))
	beside := open(t, "file://"+outside, nil)
	wantNames(t, beside, "", "", "canary")
	if got, err := beside.Get(ctx, "canary", 10); string(got) != "kept" {
		t.Errorf("the file outside has %q, %v", got, err)
	}
}

func TestAbsentDirectory(t *testing.T) {
	everyCallFails(t, open(t, "file://"+t.TempDir()+"/unmounted", nil), "mount it")
}

func TestDirectoryPassesOnItsMode(t *testing.T) {
	defer unix.Umask(unix.Umask(0o077))
	for folder, file := range map[fs.FileMode]fs.FileMode{0o700: 0o600, fs.ModeSetgid | 0o770: 0o640, fs.ModeSticky | 0o777: 0o644} {
		root := t.TempDir()
		check(t, os.Chmod(root, folder))
		check(t, open(t, "file://"+root, nil).Put(t.Context(), "a/b/c", nil))
		for name, want := range map[string]fs.FileMode{"a": fs.ModeDir | folder, "a/b": fs.ModeDir | folder, "a/b/c": file} {
			info, err := os.Stat(filepath.Join(root, name))
			if check(t, err); info.Mode() != want {
				t.Errorf("%s has %v, want %v", name, info.Mode(), want)
			}
		}
	}
}

func TestDirectorySortsWholeNames(t *testing.T) {
	b, sorted := open(t, "file://"+t.TempDir(), nil), []string{"a-b", "a.b/c", "a/b", "a0"}
	for _, name := range sorted {
		check(t, b.Put(t.Context(), name, nil))
	}
	for i, after := range sorted {
		wantNames(t, b, "", after, sorted[i+1:]...)
	}
}
