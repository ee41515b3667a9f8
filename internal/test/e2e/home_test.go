package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// mayBeHeld runs a script that either succeeds or is held, and returns its operation's ID.
func (m machine) mayBeHeld(t reporter, mode, script string) (id string, held bool) {
	t.Helper()
	idFile := m.dir + "/id"
	output, err := m.command("clawrun", flagFor(mode), "--op-id-file", idFile, "--", "sh", "-c", script).CombinedOutput()
	if exit, is := errors.AsType[*exec.ExitError](err); is && exit.ExitCode() == 75 {
		held, err = true, nil
	}
	written, readErr := os.ReadFile(idFile)
	if err = errors.Join(err, readErr); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(written)), held
}

// filesBelow returns the inode numbers of the regular files by their base names, and their total size.
func filesBelow(t *testing.T, dir string) (inodes map[string]uint64, size int64) {
	t.Helper()
	inodes = map[string]uint64{}
	err := filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			inodes[info.Name()], size = info.Sys().(*syscall.Stat_t).Ino, size+info.Size()
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return inodes, size
}

// Files that are moved within home keep their inodes, and none of their content enters the store.
func TestMovingFilesInHomeCopiesNoContent(t *testing.T) {
	const size = 4096
	m, count := newMachine(t), 10_000
	if testing.Short() {
		count = 500
	}
	downloads := m.dir + "/home/Downloads"
	m.run(t, "mkdir", downloads)
	content := make([]byte, size)
	for i := range count {
		rand.Read(content)
		if err := os.WriteFile(fmt.Sprintf("%s/%d.pdf", downloads, i), content, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	inodes, _ := filesBelow(t, downloads)
	want := func(when, name string) {
		t.Helper()
		m.run(t, "test", "-e", downloads+name)
		if now, _ := filesBelow(t, downloads); !maps.Equal(now, inodes) {
			t.Fatalf("some files have other inodes after the %s", when)
		}
		// The lists of changes take a little for each file.
		if _, stored := filesBelow(t, m.state()+"/store/blobs"); stored > int64(count)*size/4 {
			t.Fatalf("the store has %d bytes after the %s", stored, when)
		}
	}
	id, _ := m.mayBeHeld(t, "staged", "cd ~/Downloads && mkdir pdf && mv *.pdf pdf")
	want("hold", "/0.pdf")
	m.run(t, "clawrun", "approve", id)
	want("approval", "/pdf/0.pdf")
	m.rollBack(t, id)
	want("rollback", "/0.pdf")
}
