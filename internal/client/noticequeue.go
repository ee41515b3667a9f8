package client

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/statedir"
)

// NotifierName is the program name under which clawrund shows desktop notices. Its descriptor 3 is the queue's lock.
const NotifierName = "clawrun-notices"

// QueuedNotice is a notice on its way to the desktop.
type QueuedNotice struct {
	api.Notice
	SearchPath string // SearchPath is the PATH of the client that queued it.
}

// NoticeQueue is the directory through which all clients pass notices to one process, which holds its lock.
type NoticeQueue string

// SessionBus returns the address of the user's message bus, or "".
func SessionBus() string {
	if address := os.Getenv("DBUS_SESSION_BUS_ADDRESS"); address != "" {
		return address
	}
	if socket := filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "bus"); filepath.IsAbs(socket) && safefs.FileType(socket) == unix.S_IFSOCK {
		return "unix:path=" + socket
	}
	return ""
}

// Lock returns the queue's lock, or os.ErrDeadlineExceeded if another process has it.
func (q NoticeQueue) Lock() (*os.File, error) { return safefs.Lock(string(q)+".lock", 0) }

func (q NoticeQueue) add(notice QueuedNotice) error {
	encoded, err := cbor.Marshal(notice)
	if err != nil {
		return err
	}
	// The file is written beside the directory, so that the reader never finds half of it.
	name := api.NewID()
	draft := string(q) + "." + name
	if err = errors.Join(os.MkdirAll(string(q), 0o700), os.WriteFile(draft, encoded, 0o600)); err == nil {
		err = os.Rename(draft, filepath.Join(string(q), name))
	}
	if err != nil {
		_ = os.Remove(draft)
	}
	return err
}

// Take empties the queue.
func (q NoticeQueue) Take() (notices []QueuedNotice) {
	entries, _ := os.ReadDir(string(q))
	for _, entry := range entries {
		var notice QueuedNotice
		name := filepath.Join(string(q), entry.Name())
		if encoded, err := os.ReadFile(name); err == nil && os.Remove(name) == nil && noticeDecoder().Unmarshal(encoded, &notice) == nil {
			notices = append(notices, notice)
		}
	}
	return notices
}

// noticeDecoder accepts names that are not UTF-8.
func noticeDecoder() cbor.DecMode {
	mode, _ := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode() // These options are valid.
	return mode
}

// queueNotice passes a notice to the process that shows them, and starts that if there is none.
func queueNotice(notice QueuedNotice) error {
	home, err := statedir.Find()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	queue := NoticeQueue(home.Notices())
	if err := queue.add(notice); err != nil {
		return err
	}
	lock, err := queue.Lock()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	// It outlives the command, so it must hold none of the caller's pipes.
	_ = unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC)
	notifier := &exec.Cmd{
		Path: filepath.Join(filepath.Dir(self), "clawrund"), Args: []string{NotifierName}, Env: os.Environ(), Dir: "/",
		ExtraFiles: []*os.File{lock}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if os.Getenv("CLAWRUN_HOME") != "" {
		notifier.Env = append(notifier.Environ(), "CLAWRUN_HOME="+string(home)) // The variable may be relative.
	}
	if err := notifier.Start(); err != nil {
		return err
	}
	go func() { _ = notifier.Wait() }()
	return nil
}
