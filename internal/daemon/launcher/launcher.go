// Package launcher starts the daemon in the background. It is light enough for clawrun-helper to link.
package launcher

import (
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
)

const (
	defaultIdleTimeout = 10 * time.Minute
	// Patience is how long a start may take, since a daemon may be finishing a large commit, or recovering one.
	Patience = 10 * time.Minute
	// ReadyFD is the daemon's pipe to its launcher, on which it writes ReadyWord, or why it cannot start.
	ReadyFD = 3
	// ReadyWord means that the daemon is listening.
	ReadyWord = "ready"
)

// Options is what a daemon inherits from the process that launched it.
type Options struct {
	Home        statedir.Dir
	AlsoHidden  string // AlsoHidden is another state directory, whose daemon must be out of reach too.
	Settings    string
	UID, GID    int
	IdleTimeout time.Duration
}

// NoUserNamespaceError means that a process could not be started in a user namespace.
type NoUserNamespaceError struct{ Cause error }

func (e NoUserNamespaceError) Error() string { return "make a user namespace: " + e.Cause.Error() }

// LaunchFor is Launch for a program other than clawrund. AppArmor gives the right to a user namespace to the
// program clawrund alone. So this process becomes that program if it lacks the right, and clawrund explains any failure.
func LaunchFor(clawrund string) error {
	if restricted, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns"); string(restricted) != "1\n" {
		if err := Launch(clawrund); !errors.As(err, new(NoUserNamespaceError)) {
			return err
		}
	}
	return fmt.Errorf("run %s: %w", clawrund, syscall.Exec(clawrund, []string{clawrund}, os.Environ()))
}

// Launch starts the program clawrund as the daemon, unless one is running, and returns once it listens.
func Launch(clawrund string) error {
	options, err := optionsFromEnvironment()
	if err != nil {
		return err
	}
	turn, err := safefs.Lock(filepath.Join(options.Home.Run(), "launch.lock"), Patience)
	if err != nil {
		return options.Home.Unwritable(err)
	}
	defer func() { _ = turn.Close() }()
	if running, err := ipc.Dial(options.Home.Socket()); err == nil {
		return unix.Close(running)
	}
	ready, err := spawn(clawrund, options)
	if err != nil {
		return err
	}
	answer, err := io.ReadAll(ready)
	switch {
	case err != nil:
		return err
	case string(answer) == ReadyWord:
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
func spawn(clawrund string, options Options) (io.Reader, error) {
	log, err := os.OpenFile(options.Home.Log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, options.Home.Unwritable(err)
	}
	if err := enterScope(); err != nil {
		fmt.Fprintf(log, "time=%s level=WARN msg=\"systemd gave the daemon no scope of its own\" pid=%d error=%q\n", time.Now().Format(time.RFC3339), os.Getpid(), err)
	}
	ready, announce, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = announce.Close() }()
	// The caller's descriptors are not passed on, since a pipe that the daemon kept open would never reach EOF.
	if err := unix.CloseRange(ReadyFD, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, fmt.Errorf("this kernel is too old (close_range: %w); clawrun needs Linux 5.19 or later", err)
	}
	serve := exec.Command(clawrund, "serve", "--home", string(options.Home), "--also-hidden", options.AlsoHidden, "--settings", options.Settings,
		"--uid", strconv.Itoa(options.UID), "--gid", strconv.Itoa(options.GID), "--idle-timeout", options.IdleTimeout.String())
	serve.Dir, serve.Env = "/", []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	serve.Stdout, serve.Stderr, serve.ExtraFiles = log, log, []*os.File{announce}
	return ready, StartPrivileged(serve)
}

// StartPrivileged makes a process root of a one-ID namespace, unless it would be the real root. So the
// daemon can run runc, and can read and restore the user's own files whatever their modes. It stays in
// the host's mount namespace, and always sees workspaces as the user does.
func StartPrivileged(process *exec.Cmd) error {
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if os.Geteuid() == 0 && canMount() == nil {
		return process.Start()
	}
	process.SysProcAttr.Cloneflags = unix.CLONE_NEWUSER
	process.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	process.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	if err := process.Start(); err != nil {
		return NoUserNamespaceError{errors.Unwrap(err)}
	}
	return nil
}

// canMount tests the right to mount by opening a filesystem context, which it never uses.
func canMount() error {
	context, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return err
	}
	return unix.Close(context)
}
