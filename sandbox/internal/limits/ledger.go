package limits

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Ledger is a directory with a symlink to each cgroup in use. The kernel keeps an
// empty cgroup for good, so those of a daemon that was killed are left to the next.
type Ledger string

func (l Ledger) link(dir string) string {
	return path.Join(string(l), fmt.Sprintf("%.8x", sha256.Sum256([]byte(dir))))
}

func (l Ledger) note(dir string) error {
	if err := os.MkdirAll(string(l), 0o700); err != nil {
		return err
	}
	if err := os.Symlink(dir, l.link(dir)); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

// remove waits up to a second for the last process to leave. A cgroup that is still busy stays in the ledger.
func (l Ledger) remove(dir string) {
	for range 100 {
		if !errors.Is(unix.Rmdir(dir), unix.EBUSY) {
			_ = os.Remove(l.link(dir))
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Sweep removes every noted cgroup. Call it while no task is running.
func (l Ledger) Sweep() {
	links, _ := os.ReadDir(string(l))
	for _, link := range links {
		if dir, err := os.Readlink(path.Join(string(l), link.Name())); err == nil {
			l.remove(dir)
		}
	}
}

// Adopt returns the cgroups of this name that runc has made for a process, and notes them.
func (l Ledger) Adopt(pid int, name string) (*Group, error) {
	g := NewGroup(name, l)
	all, _ := membershipsOf(strconv.Itoa(pid)) // If the process has ended, runc removes its cgroups.
	for _, member := range all {
		if path.Base(member.dir) == name {
			if err := l.note(member.dir); err != nil {
				return g, err
			}
			g.made = append(g.made, member.dir)
		}
	}
	return g, nil
}
