package view

import (
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// An overlay cannot lie on a directory that was split, so home's overlays get copies of the files that
// are directly in one. The copies are in memory, and a file beyond these limits stays a read-only mount.
const (
	largestCopy   = 4 << 20
	mostCopyBytes = 16 << 20
)

// splitAreas returns the overlays of a home that has mounts below it, each before those inside it.
func (p *plan) splitAreas() []piece {
	areas := []piece{{Kind: shown, Path: p.Home, Type: unix.S_IFDIR}}
	for _, next := range p.outermostIn(p.Home, nil) {
		if _, isRoot := p.Masks[next.Path]; next.Kind == shown && !isRoot {
			areas = append(areas, next)
		}
	}
	// A change is applied by renames, so no area may reach from one filesystem into another.
	for dir := range maps.Keys(below(p.Dirs, p.Home)) {
		if p.holderOf(dir) == "" && isMountPoint(dir) {
			areas = append(areas, piece{Kind: shown, Path: dir, Type: unix.S_IFDIR})
		}
	}
	slices.SortFunc(areas, func(a, b piece) int { return strings.Compare(a.Path, b.Path) })
	return areas
}

func isMountPoint(absolute string) bool {
	var stat unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, absolute, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// copySplitFiles puts copies in the place of the view's read-only mounts of single files, the smallest first.
func (b *homeBuilder) copySplitFiles() {
	plan := &b.view.plan
	b.copied = newSurvey()
	files := slices.DeleteFunc(plan.outermostIn(plan.Home, nil), func(next piece) bool {
		return next.Kind != bound || next.Type != unix.S_IFREG || plan.holderOf(path.Dir(next.Path)) != "" || isMountPoint(next.Path)
	})
	sizes := map[string]int64{}
	for _, next := range files {
		stat, _ := safefs.Lstat(next.Path) // The copy fails too.
		sizes[next.Path] = stat.Size
	}
	slices.SortStableFunc(files, func(x, y piece) int { return int(sizes[x.Path] - sizes[y.Path]) })
	left := int64(mostCopyBytes)
	for _, next := range files {
		if left -= sizes[next.Path] + int64(os.Getpagesize()); left < 0 || sizes[next.Path] > largestCopy {
			return
		}
		if b.copied.note(next.Path); copyExactly(next.Path, b.own+next.Path) == nil {
			b.replaced = append(b.replaced, next)
		}
	}
}

// copyExactly replaces a file by a copy that has all the attributes of the original, or else leaves it.
func copyExactly(from, to string) error {
	source, err := safefs.OpenNode(from, unix.S_IFREG)
	if err != nil {
		return err
	}
	defer source.Close()
	stat, statErr := source.Info()
	xattrs, err := source.OwnXattrs()
	if err = errors.Join(statErr, err); err != nil {
		return err
	}
	toDir, err := safefs.Open(path.Dir(to))
	if err != nil {
		return err
	}
	defer toDir.Close()
	return toDir.KeepingTimes(func() error {
		temporary := safefs.TemporaryName()
		copied, err := toDir.Create(temporary)
		if err != nil {
			return err
		}
		defer copied.Close()
		err = errors.Join(copied.CopyFrom(source), copied.Chown(stat.Uid, stat.Gid), copied.SetXattrs(xattrs),
			copied.Chmod(stat.Mode&^unix.S_IFMT), copied.SetTimes(stat.Atim, stat.Mtim))
		if err != nil {
			return errors.Join(err, toDir.RemoveAll(temporary))
		}
		return toDir.Replace(temporary, toDir, path.Base(to))
	})
}
