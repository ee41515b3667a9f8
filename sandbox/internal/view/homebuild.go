package view

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/thread"
	"clawrun/sandbox/reach"
)

// homeAreas returns the overlays that together show home. There are several if it has mounts below it.
func (p *plan) homeAreas() []piece {
	if p.Home == "" || p.Home == "/" {
		return nil
	}
	var holder piece
	for _, next := range p.Pieces {
		if safefs.Within(p.Home, next.Path) {
			holder = next
		}
	}
	if holder.Path == "" {
		return p.splitAreas()
	} else if holder.Kind != shown {
		return nil
	}
	return []piece{{Kind: shown, Path: p.Home, Source: p.Home, Type: unix.S_IFDIR, Gone: inside(holder.Gone, p.Home)}}
}

// outermostIn returns the pieces below dir that lie in no other there. It looks through those that are left out.
func (p *plan) outermostIn(dir string, leftOut []piece) (found []piece) {
	var paths []string
	for _, next := range p.Pieces {
		if next.Path != dir && safefs.Within(next.Path, dir) && !safefs.WithinAny(next.Path, paths) &&
			!slices.ContainsFunc(leftOut, func(other piece) bool { return other.Path == next.Path }) {
			found, paths = append(found, next), append(paths, next.Path)
		}
	}
	return found
}

func inside(paths []string, dir string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return name == dir || !safefs.Within(name, dir) })
}

func relativeTo(dir string, paths []string) []string {
	names := inside(paths, dir)
	for i, name := range names {
		names[i] = strings.TrimPrefix(name[len(dir):], "/")
	}
	return names
}

// homeBuilder works on a thread of its own, which starts in a copy of the host's mounts.
type homeBuilder struct {
	*Home
	view  *View
	areas []piece
	// replaced are the pieces that the overlays show in their stead: the areas, and the files that were copied.
	replaced []piece
	empty    string
	// These hold the layers between the upper and the host, topmost first. Each but kept has the host's absolute paths.
	kept, removed, own, gone string
}

func (b *homeBuilder) build() error {
	if err := b.fill(); err != nil {
		return err
	}
	made := slices.Repeat([]int{-1}, len(b.areas))
	defer func() { ipc.CloseAll(made) }()
	for i, area := range b.areas {
		var err error
		if made[i], err = b.makeOverlay(strconv.Itoa(i), area); err != nil {
			return fmt.Errorf("cannot mount an overlay on %s: %w", area.Path, err)
		}
	}
	return b.assemble(made)
}

// fill makes the layers that lie between the upper and the host.
func (b *homeBuilder) fill() error {
	plan, top := &b.view.plan, b.view.dir+"/own"
	if err := errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), unix.Mount("clawrun", top, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755")); err != nil {
		return err
	}
	b.removed, b.own, b.gone = top+"/removed", top+"/own", top+"/gone"
	if err := errors.Join(os.Mkdir(b.own, 0o700), plan.writeOwn(b.own, plan.Home)); err != nil {
		return err
	}
	b.replaced = slices.Clone(b.areas)
	b.copySplitFiles()
	needed := slices.Concat(slices.Collect(maps.Keys(below(plan.Dirs, plan.Home))), b.anchors())
	removed := slices.DeleteFunc(slices.Clone(b.spec.Removed), func(name string) bool { return slices.Contains(needed, name) })
	if err := writeWhiteouts(b.removed, removed); err != nil || b.spec.Kept == "" {
		return err
	}
	// What was kept under another profile or grant must not stand where a mount needs a directory.
	if kept, err := safefs.Open(b.spec.Kept); err == nil {
		defer kept.Close()
		for _, name := range relativeTo(plan.Home, needed) {
			if parent, err := kept.OpenDir(path.Dir(name)); err == nil {
				_ = unix.Unlinkat(parent.FD(), path.Base(name), 0) // This leaves a directory.
				parent.Close()
			}
		}
	}
	// The kernel refuses a lower layer that lies inside another, as the state directory does in home. An overlay between hides that.
	inner, err := mounts.Overlay{Lowers: []string{b.spec.Kept, b.empty}}.Create("source=clawrun", "userxattr")
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(inner) }()
	b.kept = top + "/kept"
	return errors.Join(os.Mkdir(b.kept, 0o700), mounts.Cover(inner, b.kept))
}

func (b *homeBuilder) anchors() (paths []string) {
	for _, next := range b.view.plan.outermostIn(b.view.plan.Home, b.replaced) {
		paths = append(paths, next.Path)
	}
	return paths
}

func (b *homeBuilder) makeOverlay(name string, area piece) (int, error) {
	plan, gone := &b.view.plan, b.gone+name
	if err := writeWhiteouts(gone, area.Gone); err != nil {
		return -1, err
	}
	var layers mounts.Overlay
	if b.kept != "" {
		layers.Lowers = []string{b.kept + area.Path[len(plan.Home):]}
	}
	layers.Lowers = slices.DeleteFunc(append(layers.Lowers, b.removed+area.Path, b.own+area.Path, gone+area.Path, area.Source), func(dir string) bool {
		return dir == "" || safefs.FileType(dir) != unix.S_IFDIR
	})
	if b.spec.Scratch != "" {
		if err := b.addUpper(name, area, &layers); err != nil {
			return -1, err
		}
		defer mounts.OpenWork(layers.Work)
	}
	return layers.Create("source=clawrun", "userxattr", "xino=on")
}

func (b *homeBuilder) addUpper(name string, area piece, layers *mounts.Overlay) (err error) {
	if b.dir == "" {
		if b.dir, err = os.MkdirTemp(b.spec.Scratch, ""); err != nil {
			return err
		}
	}
	layers.Upper, layers.Work = b.dir+"/upper"+name, b.dir+"/work"+name
	if err := errors.Join(os.Mkdir(layers.Upper, 0o700), os.Mkdir(layers.Work, 0o700), imitate(layers.Upper, area.Path)); err != nil {
		return err
	}
	plan := &b.view.plan
	imitated := slices.Collect(maps.Keys(plan.Dirs))
	for _, hidden := range slices.Concat(area.Gone, b.spec.Removed) {
		for dir := path.Dir(hidden); safefs.Within(dir, area.Path) && !slices.Contains(imitated, dir); dir = path.Dir(dir) {
			imitated = append(imitated, dir)
		}
	}
	stat, err := safefs.Lstat(layers.Upper)
	b.modes = append(b.modes, stat.Mode)
	b.Layers = append(b.Layers, reach.HomeLayer{
		Root: area.Path, Upper: layers.Upper, Imitated: append(relativeTo(area.Path, imitated), "."),
		Hidden: relativeTo(area.Path, slices.Concat(plan.Hidden, plan.Patterns)), Redacted: relativeTo(area.Path, plan.Redacted),
	})
	return err
}

// assemble copies the view, and puts the new overlays between home and what is mounted in it.
func (b *homeBuilder) assemble(made []int) (err error) {
	plan := &b.view.plan
	if b.Namespace, err = thread.CopyMounts(b.view.Namespace); err != nil {
		return err
	}
	children := plan.outermostIn(plan.Home, b.replaced)
	copies := slices.Repeat([]int{-1}, len(children))
	defer func() { ipc.CloseAll(copies) }()
	for i, child := range children {
		if copies[i], err = mounts.Clone(child.Path, child.Type, 0); err != nil && !safefs.IsMissing(err) && !errors.Is(err, unix.ENOTDIR) {
			return err
		}
	}
	// Every command copies this namespace, so it should hold no mount that is covered.
	for _, old := range append(plan.outermostIn(plan.Home, nil), b.areas[0]) {
		_ = unix.Unmount(old.Path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) // It is no mount if it could not be shown.
	}
	for i, area := range b.areas {
		if err := mounts.Cover(made[i], area.Path); err != nil {
			return err
		}
		picked, err := pickOverlay(made[i], area.Path, b.spec.Scratch == "")
		if err != nil {
			return err
		}
		b.overlays = append(b.overlays, picked)
	}
	for i, child := range children {
		if copies[i] >= 0 {
			if err := mounts.Cover(copies[i], child.Path); err != nil {
				return fmt.Errorf("mount on %s: %w", child.Path, err)
			}
		}
	}
	b.Mounts = b.anchors()
	return nil
}
