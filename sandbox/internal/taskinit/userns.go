package taskinit

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"

	"clawrun/sandbox/internal/spawn"
)

var errNoUserNamespace = errors.New("cannot create a user namespace")

// newUserNamespace makes the namespace that all commands share. It lies below
// init's, so nothing in it has any power over init or the task's mounts.
func (t *task) newUserNamespace() (int, error) {
	holder, err := spawn.New(2)
	if err != nil {
		return -1, err
	}
	// With a cgroup namespace, a command could mount the cgroup that it shares
	// with the user's own processes, and freeze or kill them through it.
	holder.WriteFile(fmt.Sprintf("/proc/self/fd/%d/max_cgroup_namespaces", t.userLimits), "0")
	holder.Pause()
	pid, _, err := t.children.fork(holder, unix.CLONE_NEWUSER)
	if err != nil {
		return -1, fmt.Errorf("%w: %w", errNoUserNamespace, err)
	}
	defer t.children.signal(pid, pid, unix.SIGKILL)
	if _, _, err := holder.Outcome(); err != nil {
		return -1, fmt.Errorf("%w: %w", errNoUserNamespace, err)
	}
	for file, id := range map[string]int{"uid_map": t.UID, "gid_map": t.GID} {
		mapping := fmt.Sprintf("%d 0 1", id)
		if t.UID == 0 {
			if mapping, err = identity(file); err != nil {
				return -1, err
			}
		}
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/%s", pid, file), []byte(mapping), 0); err != nil {
			return -1, fmt.Errorf("%w: %w", errNoUserNamespace, err)
		}
	}
	return unix.Open(fmt.Sprintf("/proc/%d/ns/user", pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

// identity maps every ID that init has to itself.
func identity(file string) (string, error) {
	ranges, err := user.ParseIDMapFile("/proc/self/" + file)
	var mapping strings.Builder
	for _, r := range ranges {
		fmt.Fprintln(&mapping, r.ID, r.ID, r.Count)
	}
	return mapping.String(), err
}
