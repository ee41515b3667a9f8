// Package server is clawrund: it starts itself in the background, serves clients,
// and leaves when idle.
package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/statedir"
	"clawrun/sandbox"
)

const (
	defaultIdleTimeout = 10 * time.Minute
	// A daemon may be finishing a large commit, or recovering one.
	startPatience = 10 * time.Minute
	readyFD       = 3
	readyWord     = "ready"
)

// Options is what a daemon inherits from the process that launched it.
type Options struct {
	Home        statedir.Dir
	AlsoHidden  string // AlsoHidden is another state directory, whose daemon must be out of reach too.
	Settings    string
	UID, GID    int
	IdleTimeout time.Duration
	Version     string
	// NewSyncer makes the daemon's own syncs.
	NewSyncer func(Options, SyncSource) Syncer
}

// Launch starts the daemon unless it is running, and returns once it listens.
func Launch() error {
	options, err := optionsFromEnvironment()
	if err != nil {
		return err
	}
	turn, err := safefs.Lock(filepath.Join(options.Home.Run(), "launch.lock"), startPatience)
	if err != nil {
		return options.Home.Unwritable(err)
	}
	defer func() { _ = turn.Close() }()
	if running, err := ipc.Dial(options.Home.Socket()); err == nil {
		return unix.Close(running)
	}
	ready, err := spawn(options)
	if err != nil {
		return err
	}
	answer, err := io.ReadAll(ready)
	switch {
	case err != nil:
		return err
	case string(answer) == readyWord:
		return nil
	case len(answer) == 0:
		return fmt.Errorf("clawrund ended as it started; %s says why", options.Home.Log())
	default:
		return errors.New(string(answer))
	}
}

func optionsFromEnvironment() (Options, error) {
	options := Options{UID: os.Geteuid(), GID: os.Getegid(), IdleTimeout: defaultIdleTimeout}
	var err error
	if text := os.Getenv("CLAWRUN_IDLE_TIMEOUT"); text != "" {
		if options.IdleTimeout, err = time.ParseDuration(text); err != nil || options.IdleTimeout <= 0 {
			return options, fmt.Errorf("CLAWRUN_IDLE_TIMEOUT is %q, which is no length of time; write it like 30s or 10m", text)
		}
	}
	if options.Home, err = statedir.Find(); err != nil {
		return options, err
	}
	if options.Home, err = options.Home.Prepare(); err != nil {
		return options, err
	}
	options.Settings = options.Home.Settings()
	if standard, err := statedir.Default(); err == nil {
		if resolved, err := filepath.EvalSymlinks(standard.Run()); err == nil && resolved != options.Home.Run() {
			options.AlsoHidden = filepath.Dir(resolved)
		}
	}
	return options, nil
}

// spawn returns the pipe on which the daemon says that it is ready, or why not.
func spawn(options Options) (io.Reader, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(options.Home.Log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, options.Home.Unwritable(err)
	}
	if err := enterScope(); err != nil {
		newLogger(log).Warn("systemd gave the daemon no scope of its own", "error", err)
	}
	ready, announce, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = announce.Close() }()
	// The caller's descriptors are not passed on, since a pipe that the daemon kept open would never reach EOF.
	if err := unix.CloseRange(readyFD, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, fmt.Errorf("this kernel is too old (close_range: %w); clawrun needs Linux 5.19 or later", err)
	}
	serve := exec.Command(self, "serve", "--home", string(options.Home), "--also-hidden", options.AlsoHidden, "--settings", options.Settings,
		"--uid", strconv.Itoa(options.UID), "--gid", strconv.Itoa(options.GID), "--idle-timeout", options.IdleTimeout.String())
	serve.Dir, serve.Env = "/", []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	serve.Stdout, serve.Stderr, serve.ExtraFiles = log, log, []*os.File{announce}
	return ready, startPrivileged(serve)
}

// startPrivileged makes a process root of a one-ID namespace, unless it would be the real root. So the
// daemon can run runc, and can read and restore the user's own files whatever their modes. It stays in
// the host's mount namespace, and always sees workspaces as the user does.
func startPrivileged(process *exec.Cmd) error {
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if os.Geteuid() == 0 && canMount() == nil {
		return process.Start()
	}
	process.SysProcAttr.Cloneflags = unix.CLONE_NEWUSER
	process.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	process.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	if err := process.Start(); err != nil {
		return sandbox.UserNamespaceError(errors.Unwrap(err))
	}
	return nil
}

const probeName = "clawrun-probe"

// TryUserNamespace starts a process as the daemon would be, which makes a namespace as a task does.
func TryUserNamespace() error {
	self, err := os.Executable()
	probe := &exec.Cmd{Path: self, Args: []string{probeName}}
	if err = cmp.Or(err, startPrivileged(probe)); err == nil && probe.Wait() != nil {
		err = sandbox.UserNamespaceError(syscall.Errno(probe.ProcessState.ExitCode()))
	}
	return err
}

// RunHelper does not return in the process that TryUserNamespace starts. Its status is an errno.
func RunHelper() {
	if os.Args[0] != probeName {
		return
	}
	nested := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"clawrund", "--version"}, SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}}
	errno, _ := errors.AsType[syscall.Errno](cmp.Or(hasCapabilities(), nested.Run()))
	os.Exit(int(errno))
}

// canMount tests the right to mount by opening a filesystem context, which it never uses.
func canMount() error {
	context, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return err
	}
	return unix.Close(context)
}
