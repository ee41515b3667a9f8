package retention

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"clawrun/internal/base/layerdir"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/statedir"
	"clawrun/internal/daemon/private"
	"clawrun/sandbox"
	"clawrun/snapshot"
)

// ErrInUse means that a command or job is using a layer.
var ErrInUse = errors.New("a command or job is using them")

// Layers frees private layers: those over home, and those over caches and prefixes.
type Layers struct {
	Home    statedir.Dir
	Sandbox *sandbox.Runtime
	Private *private.Store
	Store   *snapshot.Store
}

// Pruned is what was freed of the layers, and how many bytes they still take.
type Pruned struct {
	Freed []layerdir.Dir
	Size  int64
}

func (l Layers) measured(ctx context.Context, wanted func(layerdir.Dir) bool) []layerdir.Dir {
	dirs := slices.DeleteFunc(layerdir.List(l.Home.Caches(), l.Home.Private()), func(dir layerdir.Dir) bool { return !wanted(dir) })
	for i := range dirs {
		dirs[i].Measure(ctx)
		if !l.Sandbox.InUse(l.guard(dirs[i])) {
			dirs[i].Remember()
		}
	}
	return dirs
}

func (l Layers) overHome(dir layerdir.Dir) bool { return filepath.Dir(dir.Path) == l.Home.Private() }

// guard returns the directory of caches that is in use whenever a layer is.
func (l Layers) guard(dir layerdir.Dir) string {
	if l.overHome(dir) {
		return l.Sandbox.CachesOf(dir.Workspace, dir.Profile)
	}
	return dir.Path
}

func (l Layers) discard(dir layerdir.Dir, dryRun bool) (err error) {
	discard := layerdir.Discard
	if l.overHome(dir) {
		discard = l.Private.Discard
	}
	if l.Sandbox.InUse(l.guard(dir)) || !dryRun && !l.Sandbox.WhileUnused(l.guard(dir), func() { err = discard(dir.Path) }) {
		return ErrInUse
	}
	return err
}

// Prune frees the layers of workspaces that are gone, those that are too old, and then the least recently used
// until the rest fit beside the history that is within its time. Call it before history is collected.
func (l Layers) Prune(ctx context.Context, keep snapshot.Retention) (Pruned, error) {
	dirs := l.measured(ctx, func(layerdir.Dir) bool { return true })
	history := l.Store.Size()
	if size := sizeOf(dirs); size > 0 && size > keep.Size-history {
		// If this fails, so will the collection, which then says why.
		if inTime, err := l.Store.Collect(ctx, snapshot.Retention{Age: keep.Age, Size: math.MaxInt64, DryRun: true}, nil); err == nil {
			history = inTime.Size
		}
	}
	if ctx.Err() != nil {
		return Pruned{}, context.Cause(ctx)
	}
	var failures error
	pruned := prune(dirs, keep.Age, keep.Size-history, func(dir layerdir.Dir) bool {
		err := l.discard(dir, keep.DryRun)
		if !errors.Is(err, ErrInUse) {
			failures = errors.Join(failures, err)
		}
		return err == nil
	})
	return pruned, errors.Join(failures, layerdir.EmptyTrash(l.Home.Caches(), l.Home.Private()))
}

// prune chooses among dirs, which come least recently used first. discard reports whether it could free one.
func prune(dirs []layerdir.Dir, age time.Duration, room int64, discard func(layerdir.Dir) bool) Pruned {
	pruned := Pruned{Size: sizeOf(dirs)}
	free := func(dir layerdir.Dir) bool {
		freed := discard(dir)
		if freed {
			pruned.Freed, pruned.Size = append(pruned.Freed, dir), pruned.Size-dir.Size
		}
		return freed
	}
	for _, dir := range slices.DeleteFunc(slices.Clone(dirs), func(dir layerdir.Dir) bool { return (isGone(dir.Workspace) || time.Since(dir.Used) > age) && free(dir) }) {
		if pruned.Size > room && dir.Size > 0 {
			free(dir)
		}
	}
	return pruned
}

func isGone(workspace string) bool {
	_, err := os.Lstat(workspace)
	return workspace != "" && safefs.IsMissing(err)
}

func sizeOf(dirs []layerdir.Dir) (size int64) {
	for _, dir := range dirs {
		size += dir.Size
	}
	return size
}

// Reset empties a workspace's layers or, if paths are given, drops what they have at and below those.
func (l Layers) Reset(ctx context.Context, workspace, home string, paths []string, dryRun bool) (pruned Pruned, err error) {
	// A directory that an earlier release left has no owner, but its name follows from one.
	isOwn := func(dir layerdir.Dir) bool {
		return dir.Workspace == workspace && dir.Profile != "" || dir.Path == l.Sandbox.CachesOf(workspace, "default") || dir.Path == l.Sandbox.CachesOf(workspace, "strict")
	}
	dirs := l.measured(ctx, isOwn)
	if slices.ContainsFunc(dirs, func(dir layerdir.Dir) bool { return l.Sandbox.InUse(l.guard(dir)) }) {
		return pruned, ErrInUse
	}
	for _, dir := range dirs {
		if len(paths) == 0 {
			err = errors.Join(err, l.discard(dir, dryRun))
		} else {
			err = errors.Join(err, l.forget(dir, home, paths))
			dir.Size -= layerdir.SizeOf(ctx, dir.Path)
		}
		dir.Workspace = workspace
		pruned.Freed = append(pruned.Freed, dir)
	}
	if pruned.Size = sizeOf(l.measured(ctx, func(layerdir.Dir) bool { return true })); dryRun {
		pruned.Size -= sizeOf(pruned.Freed)
	}
	return pruned, errors.Join(err, layerdir.EmptyTrash(l.Home.Caches(), l.Home.Private()))
}

func (l Layers) forget(dir layerdir.Dir, home string, paths []string) error {
	if l.overHome(dir) {
		return l.Private.Of(private.Owner{Workspace: dir.Workspace, Profile: dir.Profile, Home: home}).Forget(paths)
	}
	return l.Sandbox.ForgetCached(dir.Path, paths)
}
