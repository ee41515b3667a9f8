package hostuse

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
	"clawrun/internal/policy/intent"
)

func hasWord(absolute string, wanted ...string) bool {
	words := strings.FieldsFunc(strings.ToLower(path.Base(absolute)), func(r rune) bool { return r < 'a' || r > 'z' })
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

// DirectoryLocks are the files by which PostgreSQL, MongoDB and Chromium claim all of a directory.
var DirectoryLocks = []string{"postmaster.pid", "mongod.lock", "SingletonLock"}

// IsSetting reports whether a file in such a directory is one that people edit while the server runs.
func IsSetting(absolute string) bool { return path.Ext(absolute) == ".conf" }

// IsPIDFile reports whether a path is named as a PID file is.
func IsPIDFile(absolute string) bool { return hasWord(absolute, "pid", "pidfile") }

// NamesProcess reports whether a path is named as a file that holds its owner's PID is.
func NamesProcess(absolute string) bool {
	return hasWord(absolute, "pid", "pidfile", "lock", "lockfile", "lck", "singletonlock") || strings.HasPrefix(path.Base(absolute), ".#")
}

// A file starts with the PID or has it as a JSON member. A symlink ends with it, as in host-123 or me@host.123:456.
var (
	pidInFile = intent.Lazily(`(?i)\A\s*(\d{1,7})(?:\s|\z)|\bpid"?\s*[:=]\s*"?(\d{1,7})\b`)
	pidInLink = intent.Lazily(`(?:\A|[-.+])(\d{1,7})(?::\d+)?\z()`)
)

// pidIn returns the PID that a file's start or a symlink's target gives, or 0.
func pidIn(record string, isLink bool) int {
	pattern := pidInFile
	if isLink {
		pattern = pidInLink
	}
	match := pattern().FindStringSubmatch(record)
	if match == nil {
		return 0
	}
	pid, _ := strconv.Atoi(match[1] + match[2])
	return pid
}

func processUse(absolute string, file *unix.Stat_t) Use {
	// A start time is counted from the boot time, which is known to a second.
	const slack, kernelThread = 2, 0x00200000
	record := readStart(absolute)
	pid := pidIn(record, file.Mode&unix.S_IFMT == unix.S_IFLNK)
	if pid <= 1 {
		return Use{}
	}
	process, err := procfs.NewProc(pid)
	if err != nil {
		return Use{}
	}
	stat, noStat := process.Stat()
	status, noStatus := process.NewStatus()
	if noStat != nil || noStatus != nil || stat.State == "Z" || stat.Flags&kernelThread != 0 || status.TGID != pid {
		return Use{}
	}
	// A process of another user, or one that began after the file was written, has merely reused the PID.
	if started, err := stat.StartTime(); err != nil || started > float64(file.Mtim.Sec+slack) || !slices.Contains(status.UIDs[:], uint64(file.Uid)) {
		return Use{}
	}
	return Use{
		Reason: fmt.Sprintf("belongs to the host's process %d (%s), which is still running out of a command's sight; the user can stop that outside clawrun", pid, display.Word(stat.Comm)),
		Record: record,
	}
}
