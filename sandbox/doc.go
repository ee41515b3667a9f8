// Package sandbox runs commands confined: out of reach of the host's processes,
// sockets and secrets, with the host read-only and the workspace on an overlay. It
// keeps one warm containerd task for each workspace and profile, whose init forks
// each command.
//
// The calling process must be root in its user namespace, and must call RunHelper first in
// main, since it is also each task's shim and init. Config.Helper can name a smaller program for those, built on helper.
//
// A client can import command (what to start) and reach (what it may reach) without
// linking the runtime. The packages in internal run in the daemon, unless their line says otherwise:
//
//   - engine embeds containerd.
//   - shim is the parent of a task's init, in a process of its own, and calls runc.
//   - oci writes a task's runtime spec, which also says what is in its /dev.
//   - leftovers waits for old shims, and removes the scratch directories of earlier boots.
//   - taskinit is PID 1 of a task, and forks each command with spawn.
//   - protocol holds the messages between the daemon and taskinit.
//   - view plans and builds what commands see of the host.
//   - upper keeps a cache's lasting overlay layer.
//   - submounts finds the mounts inside a workspace.
//   - supervisor builds the seccomp filter, and answers the calls that it holds up.
//   - fixup makes an overlay behave like a plain filesystem.
//   - reader runs a staged command on a read-only view until it writes, and then moves it with tracing.
//   - tracing stops processes with ptrace, and has them make system calls.
//   - covers protects hidden and read-only paths from a live command.
//   - endpoints tells a task's own sockets and FIFOs from the host's.
//   - network judges and forwards a task's connections. All of its traffic passes through there.
//   - limits bounds memory, processes and disk.
//   - mounts, procs and thread wrap the mount API, /proc and namespaces.
//
// Of the rest of the module, sandbox may import only internal/base.
package sandbox
