package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/containerd/typeurl/v2"
	"github.com/opencontainers/runtime-spec/specs-go"

	"clawrun/sandbox/internal/protocol"
)

func init() {
	typeurl.Register(&specs.Spec{}, "types.containerd.io", "opencontainers/runtime-spec", "1", "Spec")
}

// Init mounts, maps IDs and finds processes; the overlay copies files up with
// its rights. Commands get none of these.
var initCapabilities = []string{
	"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_DAC_READ_SEARCH", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL",
	"CAP_MKNOD", "CAP_SETFCAP", "CAP_SETGID", "CAP_SETUID", "CAP_SYS_ADMIN", "CAP_SYS_PTRACE",
}

func readOnlyBind(source, destination string) specs.Mount {
	return specs.Mount{Type: "bind", Source: source, Destination: destination, Options: []string{"rbind", "rprivate", "rro", "rnosuid", "rnodev"}}
}

func writableBind(source, destination string) specs.Mount {
	return specs.Mount{Type: "bind", Source: source, Destination: destination, Options: []string{"rbind", "rprivate", "rnosuid", "rnodev"}}
}

func freshMount(filesystem, destination string, options ...string) specs.Mount {
	return specs.Mount{Type: filesystem, Source: filesystem, Destination: destination, Options: append(options, "nosuid")}
}

// ociSpec prepares the task's root directory, and describes its container.
func (t *Task) ociSpec() (*specs.Spec, error) {
	root := filepath.Join(t.dir, "root")
	mounts, err := mirrorHost(root)
	if err != nil {
		return nil, err
	}
	scratch, err := t.scratchMounts()
	if err != nil {
		return nil, err
	}
	mounts = slices.Concat(mounts, scratch, []specs.Mount{
		freshMount("proc", "/proc", "nodev", "noexec"),
		freshMount("tmpfs", "/dev", "mode=755", "ro"),
		freshMount("devpts", "/dev/pts", "newinstance", "ptmxmode=0666", "mode=0620", "noexec"),
		freshMount("tmpfs", "/dev/shm", "mode=1777", "nodev"),
		freshMount("mqueue", "/dev/mqueue", "nodev", "noexec"),
		freshMount("tmpfs", "/run", "mode=755", "nodev"),
		freshMount("tmpfs", protocol.Root, "mode=755", "nodev"),
		readOnlyBind(t.runtime.self, protocol.Init),
		readOnlyBind(t.controlDir(), protocol.Control),
	})
	if t.view.workspace != "" {
		mounts = append(mounts, readOnlyBind(t.view.workspace, protocol.Workspace), writableBind(t.view.layers, protocol.Layers))
	}
	if t.view.home != "" {
		mounts = append(mounts, readOnlyBind(t.view.home, protocol.Home))
	}
	spec := &specs.Spec{
		Version: specs.Version,
		Root:    &specs.Root{Path: root, Readonly: true},
		Mounts:  mounts,
		Process: &specs.Process{
			Args: []string{protocol.Init}, Cwd: "/", NoNewPrivileges: true,
			User:         specs.User{GID: uint32(os.Getgid())},
			Capabilities: &specs.LinuxCapabilities{Bounding: initCapabilities, Permitted: initCapabilities, Effective: initCapabilities},
		},
		Linux: &specs.Linux{Namespaces: []specs.LinuxNamespace{
			{Type: specs.PIDNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
			{Type: specs.MountNamespace}, {Type: specs.NetworkNamespace},
		}},
	}
	if t.runtime.config.UID == 0 {
		// Root expects to listen on port 80, and here it is nobody else's.
		spec.Linux.Sysctl = map[string]string{"net.ipv4.ip_unprivileged_port_start": "0"}
	}
	// Where groups cannot be set, as for an ordinary user, they are inherited.
	if allowed, _ := os.ReadFile("/proc/self/setgroups"); string(allowed) == "allow\n" {
		groups, _ := os.Getgroups()
		for _, group := range groups {
			spec.Process.User.AdditionalGids = append(spec.Process.User.AdditionalGids, uint32(group))
		}
	}
	return spec, nil
}

// mirrorHost fills root with the host's top level: its symlinks as they are, and
// the rest as read-only binds, except what the task has its own of.
func mirrorHost(root string) ([]specs.Mount, error) {
	entries, err := os.ReadDir("/")
	if err = errors.Join(err, os.Mkdir(root, 0o700), os.Chmod(root, 0o755)); err != nil {
		return nil, err
	}
	var mounts []specs.Mount
	for _, entry := range entries {
		switch path := "/" + entry.Name(); {
		case path == "/proc", path == "/dev", slices.Contains(protocol.ScratchDirs, path):
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(path)
			if err == nil {
				err = os.Symlink(target, root+path)
			}
			if err != nil {
				return nil, err
			}
		case entry.IsDir(), entry.Type().IsRegular():
			mounts = append(mounts, readOnlyBind(path, path))
		}
	}
	return mounts, nil
}

// scratchMounts puts /tmp and /var/tmp on disk, where builds have room and
// where they outlast the task.
func (t *Task) scratchMounts() ([]specs.Mount, error) {
	var mounts []specs.Mount
	for _, dir := range []string{"/tmp", "/var/tmp"} {
		if _, err := os.Stat(dir); err != nil && dir != "/tmp" {
			continue // the read-only /var has no place for it
		}
		source := filepath.Join(t.runtime.scratch, t.view.name(), dir)
		if err := errors.Join(os.MkdirAll(source, 0o700), os.Chmod(source, fs.ModeSticky|0o777)); err != nil {
			return nil, err
		}
		mounts = append(mounts, writableBind(source, dir))
	}
	return mounts, nil
}
