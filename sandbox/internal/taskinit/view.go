package taskinit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"

	"golang.org/x/sys/unix"

	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/protocol"
)

// finishView completes the task's own directories, of which each view takes a copy.
func (t *task) finishView() error {
	if t.GuardProc {
		if err := guardProc(); err != nil {
			return err
		}
	}
	for _, name := range t.Tools {
		tool := path.Join(command.ToolsDir, name)
		if err := errors.Join(os.MkdirAll(path.Dir(tool), 0o755), os.Symlink(protocol.Tools, tool)); err != nil {
			return err
		}
	}
	for name, content := range t.Files {
		if err := os.WriteFile(path.Join(protocol.Root, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	if err := os.Mkdir(protocol.Token, 0o755); err != nil {
		return err
	}
	return mounts.MakeReadOnly(protocol.Root, 0)
}

// guardProc makes all of /proc that is not a process read-only. Uid 0 needs no
// capability to write the kernel's settings there, or to change the mode of any
// entry for the whole machine.
func guardProc() error {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err == nil || entry.Type() == fs.ModeSymlink {
			continue
		}
		name := "/proc/" + entry.Name()
		if err := unix.Mount(name, name, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
			return fmt.Errorf("bind %s: %w", name, err)
		}
		if err := mounts.MakeReadOnly(name, unix.AT_RECURSIVE); err != nil {
			return err
		}
	}
	return nil
}

// provide makes a directory that the task's own scratch directory lacks. It
// does nothing for any other path.
func provide(dir string, reclaim bool) error {
	if protocol.ScratchDirOf(dir) == "" {
		return nil
	}
	return mounts.Provide(dir, reclaim)
}
