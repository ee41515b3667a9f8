// Package oci writes the OCI runtime spec from which runc starts a task.
package oci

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

// Init needs these capabilities to mount, map IDs and find processes. Commands get none of them.
var initCapabilities = []string{
	"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_DAC_READ_SEARCH", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL",
	"CAP_MKNOD", "CAP_SETFCAP", "CAP_SETGID", "CAP_SETUID", "CAP_SYS_ADMIN", "CAP_SYS_CHROOT", "CAP_SYS_PTRACE",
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

// Task names the host's paths that a container is made from.
type Task struct {
	Root, Scratch, Control string // Spec creates the first two directories.
	Init                   string // This program becomes PID 1.
	Tools                  string // This program is every tool.
	UID                    int    // This is the user's ID outside the user namespace.
}

// Spec describes the task's container, whose root holds only the task's private
// directories. Commands see the host through a view instead.
func (t Task) Spec() (*specs.Spec, error) {
	if err := os.Mkdir(t.Root, 0o755); err != nil {
		return nil, err
	}
	scratch, err := t.scratchMounts()
	if err != nil {
		return nil, err
	}
	mounts := slices.Concat(scratch, []specs.Mount{
		freshMount("proc", "/proc", "nodev", "noexec"),
		freshMount("tmpfs", "/dev", "mode=755", "ro"),
		freshMount("devpts", "/dev/pts", "newinstance", "ptmxmode=0666", "mode=0620", "noexec"),
		freshMount("tmpfs", "/dev/shm", "mode=1777", "nodev"),
		freshMount("mqueue", "/dev/mqueue", "nodev", "noexec"),
		freshMount("tmpfs", "/run", "mode=755", "nodev"),
		freshMount("tmpfs", protocol.Root, "mode=755", "nodev"),
		readOnlyBind(t.Init, protocol.Init),
		readOnlyBind(t.Tools, protocol.Tools),
		readOnlyBind(t.Control, protocol.Control),
	})
	spec := &specs.Spec{
		Version: specs.Version,
		Root:    &specs.Root{Path: t.Root, Readonly: true},
		Mounts:  mounts,
		Process: &specs.Process{
			Args: []string{protocol.Init}, Cwd: "/", NoNewPrivileges: true,
			Env:          []string{"GOMAXPROCS=1"}, // Waking a second thread takes longer than init's work.
			User:         specs.User{GID: uint32(os.Getgid())},
			Capabilities: &specs.LinuxCapabilities{Bounding: initCapabilities, Permitted: initCapabilities, Effective: initCapabilities},
		},
		Linux: &specs.Linux{Namespaces: []specs.LinuxNamespace{
			{Type: specs.PIDNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
			{Type: specs.MountNamespace}, {Type: specs.NetworkNamespace},
		}},
	}
	if t.UID == 0 {
		// Root expects to listen on port 80, which is harmless in a private network namespace.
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

// scratchMounts puts /tmp and /var/tmp on disk, where builds have room and
// where they outlast the task.
func (t Task) scratchMounts() ([]specs.Mount, error) {
	var mounts []specs.Mount
	for _, dir := range []string{"/tmp", "/var/tmp"} {
		source := filepath.Join(t.Scratch, dir)
		if err := errors.Join(os.MkdirAll(source, 0o700), os.Chmod(source, fs.ModeSticky|0o777)); err != nil {
			return nil, err
		}
		mounts = append(mounts, writableBind(source, dir))
	}
	return mounts, nil
}
