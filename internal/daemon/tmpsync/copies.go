package tmpsync

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// copyRecord says that an entry in the host's /tmp came from a task or from an agent's tool, and not from the user.
type copyRecord struct {
	// task identifies the /tmp that has the original, or is "" if none is known to.
	task string
	// stamp identifies the entry as it was left.
	stamp string
}

// stampOf changes when a file is written, or when a directory is replaced.
func stampOf(name string) string {
	var stat unix.Statx_t
	switch {
	case unix.Statx(unix.AT_FDCWD, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &stat) != nil:
		return ""
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return fmt.Sprint(stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
	default:
		return fmt.Sprint(stat.Ino, stat.Size, stat.Ctime.Sec, stat.Ctime.Nsec)
	}
}

// copies remembers which entries of the host's /tmp may be replaced without history. Its file is
// not synced, since a lost record only makes an entry count as the user's.
type copies struct {
	file    string
	records map[string]copyRecord
	// appended counts the lines that were added since the file was last rewritten.
	appended int
}

const copyLine = "%q %q %q\n"

func (c *copies) load(file string) {
	if c.records != nil {
		return
	}
	c.file, c.records = file, map[string]copyRecord{}
	text, _ := os.ReadFile(file) // A missing file has no records.
	for line := range strings.Lines(string(text)) {
		var name string
		var record copyRecord
		if _, err := fmt.Sscanf(line, copyLine, &name, &record.task, &record.stamp); err == nil {
			c.records[name] = record
		}
		c.appended++
	}
	c.appended -= len(c.records)
}

// find returns the record of an entry that nobody has changed since it was noted.
func (c *copies) find(name string) (record copyRecord, found bool) {
	record, found = c.records[name]
	return record, found && record.stamp == stampOf(name)
}

func (c *copies) has(name string) bool {
	_, found := c.find(name)
	return found
}

// note records an entry as it is now.
func (c *copies) note(name, task string) {
	const slack = 1000
	record := copyRecord{task, stampOf(name)}
	if record.stamp == "" {
		return
	}
	c.records[name] = record
	lines, flags := fmt.Appendf(nil, copyLine, name, task, record.stamp), os.O_APPEND
	if c.appended++; c.appended > slack+len(c.records)/2 {
		lines, flags, c.appended = c.compact(), os.O_TRUNC, 0
	}
	file, err := os.OpenFile(c.file, os.O_WRONLY|os.O_CREATE|flags, 0o600)
	if err == nil {
		_, err = file.Write(lines)
		_ = file.Close()
	}
	if err != nil {
		slog.Warn("could not note a copy in /tmp", "error", err)
	}
}

// compact forgets the entries that have changed or gone, and returns the lines of the rest.
func (c *copies) compact() (lines []byte) {
	for name, record := range c.records {
		if c.has(name) {
			lines = fmt.Appendf(lines, copyLine, name, record.task, record.stamp)
		} else {
			delete(c.records, name)
		}
	}
	return lines
}

// identify returns a name for a task's /tmp that changes when that is emptied. Commands cannot see the file that holds it.
func identify(scratch string) string {
	name := scratch + "/id"
	if id, _ := os.ReadFile(name); len(id) > 0 {
		return string(id)
	}
	id := rand.Text()
	_ = os.WriteFile(name, []byte(id), 0o600) // Without the file, each copy seems to be another task's, and none is removed.
	return id
}
