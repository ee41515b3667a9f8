// Package upper keeps the lasting upper directory of a cache.
//
// Only one overlay may use an upper. When a second is needed while the first is
// still mounted, the upper is forked: the first goes on with its directory under
// another name, and the second gets a copy made of hard links. What the first
// writes from then on is merged back once it has been unmounted.
//
//	NAME                   the upper of the newest overlay
//	NAME.work              its work directory
//	NAME.forks/ID/base     the upper as it was at the fork
//	NAME.forks/ID/upper    the earlier overlay's upper, with its work directory beside it
package upper

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// A fork has this suffix while it is being made or removed, when its trees are not whole.
const partial = ".partial"

// Dir is the path of an upper.
type Dir string

// Work is the path of its work directory.
func (d Dir) Work() string { return string(d) + ".work" }

func (d Dir) forks() string { return string(d) + ".forks" }

// Prepare readies an upper that no overlay uses for being mounted.
func (d Dir) Prepare() error {
	// A volatile overlay leaves a mark in its work directory, which would refuse the next one.
	return errors.Join(os.MkdirAll(path.Dir(string(d)), 0o755), safefs.RemoveTree(d.Work()), os.Mkdir(d.Work(), 0o700), os.MkdirAll(string(d), 0o755))
}

// SetWorkAside moves the work directory of an upper that no overlay uses into dir, which the caller removes later. That spares
// Prepare four removals, each of which can wait for the disk. If the move fails, Prepare removes the directory after all.
func (d Dir) SetWorkAside(dir string) {
	_ = unix.Rename(d.Work(), path.Join(dir, path.Base(d.Work())))
}

// Fork moves a mounted upper away, and leaves a copy in its place. It returns the fork's ID.
func (d Dir) Fork() (string, error) {
	id := fmt.Sprintf("%020d", time.Now().UnixNano())
	fork := path.Join(d.forks(), id)
	draft := fork + partial
	err := os.MkdirAll(draft, 0o700)
	// The second copy is taken from the first, since the mounted upper goes on changing.
	for _, step := range [][2]string{{string(d), draft + "/base"}, {draft + "/base", draft + "/upper"}} {
		if err == nil {
			err = linkTree(step[0], step[1])
		}
	}
	if err == nil {
		err = os.Rename(draft, fork)
	}
	if err == nil {
		err = unix.Renameat2(unix.AT_FDCWD, string(d), unix.AT_FDCWD, fork+"/upper", unix.RENAME_EXCHANGE)
	}
	if err != nil {
		return "", errors.Join(err, safefs.RemoveTree(draft))
	}
	return id, os.Rename(d.Work(), fork+"/work")
}

// Merge takes in and removes every fork that is no longer mounted. No overlay may be using d.
// If it is interrupted, the next call finishes it.
func (d Dir) Merge(mounted func(id string) bool) error {
	forks, err := os.ReadDir(d.forks())
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range forks {
		fork := path.Join(d.forks(), entry.Name())
		if strings.HasSuffix(fork, partial) {
			err = errors.Join(err, safefs.RemoveTree(fork))
		} else if !mounted(entry.Name()) {
			err = errors.Join(err, d.merge(fork))
		}
	}
	_ = unix.Rmdir(d.forks()) // This fails, as it should, while a fork is left.
	return err
}

func (d Dir) merge(fork string) error {
	var dirs [3]*safefs.Dir
	for i, name := range []string{fork + "/base", fork + "/upper", string(d)} {
		dir, err := safefs.Open(name)
		if err != nil {
			return err
		}
		defer dir.Close()
		dirs[i] = dir
	}
	if err := (sides{dirs[0], dirs[1], dirs[2]}).merge(); err != nil {
		return err
	}
	if err := os.Rename(fork, fork+partial); err != nil {
		return err
	}
	return safefs.RemoveTree(fork + partial)
}
