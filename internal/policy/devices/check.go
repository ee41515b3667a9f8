package devices

import (
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
)

// Check returns why a grant of a device, or of a directory of devices, would have no effect.
func (m Machine) Check(name string) error {
	found := safefs.Resolve(name, safefs.FileType)
	target, shown := found.Path, display.Word(name)
	nodes := m.nodes(name)
	switch fileType := safefs.FileType(target); {
	case safefs.WithinAny(target, m.inDev(ofTask)):
		return fmt.Errorf("%s lies where commands have a directory of their own, so it cannot be passed; do that work outside clawrun", display.Word(target))
	case fileType == 0:
		return fmt.Errorf("%s does not exist; check the path, plug the device in, or load its driver", shown)
	case target == m.Dev:
		return fmt.Errorf("%s holds every device, the disks too; name those that are needed", shown)
	case fileType == unix.S_IFSOCK:
		return fmt.Errorf("%s is a socket; use `clawrun allow socket`", shown)
	case !isDevice(target) && len(nodes) == 0 && safefs.Within(target, m.Dev):
		return fmt.Errorf("%s is no device, and holds none; name a device, such as /dev/kvm", shown)
	case !isDevice(target) && !safefs.Within(target, m.Dev):
		return fmt.Errorf("%s is no device; for a file or a directory, use `clawrun allow path`", shown)
	case !safefs.Within(target, m.Dev):
		return fmt.Errorf("%s is not in %s, and only devices there can be passed; name the same device there", shown, m.Dev)
	case slices.Contains(m.inDev(standard), target):
		return fmt.Errorf("every command has %s already, so it needs no grant", target)
	case !m.staysInDev(found):
		return fmt.Errorf("%s leads through a symlink outside %s, which a command might change; name %s itself", shown, m.Dev, display.Word(target))
	}
	return checkAccess(nodes)
}

// checkAccess returns an error unless a command of this user could open one of the devices.
func checkAccess(nodes []string) error {
	if slices.ContainsFunc(nodes, mayOpen) {
		return nil
	}
	var stat unix.Stat_t
	if err := unix.Stat(nodes[0], &stat); err != nil {
		return fmt.Errorf("cannot look at %s (%w); check that the device is still there", display.Word(nodes[0]), err)
	}
	remedy := fmt.Sprintf("have an administrator give you access, as with `sudo setfacl -m u:%d:rw %s`", os.Getuid(), display.Word(nodes[0]))
	if stat.Gid != 0 && stat.Mode&0o060 != 0 {
		group := strconv.Itoa(int(stat.Gid))
		if found, err := user.LookupGroupId(group); err == nil {
			group = found.Name
		}
		remedy = fmt.Sprintf("join its group with `sudo usermod -aG %s $USER`, log in again, and run `clawrun stop`", display.Word(group))
	}
	return fmt.Errorf("you have no permission to open %s, and a grant gives commands no more than you have; %s", display.Word(nodes[0]), remedy)
}

func mayOpen(node string) bool {
	if os.Getuid() != 0 {
		return unix.Access(node, unix.R_OK) == nil || unix.Access(node, unix.W_OK) == nil
	}
	// Root's commands have no capabilities, so the mode binds them too.
	var stat unix.Stat_t
	if unix.Stat(node, &stat) != nil {
		return false
	}
	groups, _ := os.Getgroups()
	_, noACL := unix.Getxattr(node, "system.posix_acl_access", nil)
	switch {
	case stat.Uid == 0:
		return stat.Mode&0o600 != 0
	case slices.Contains(append(groups, os.Getgid()), int(stat.Gid)):
		return stat.Mode&0o060 != 0
	default:
		return stat.Mode&0o006 != 0 || noACL == nil
	}
}
