package statefiles

import (
	"bytes"
	"path"
	"time"

	"clawrun/internal/base/safefs"
)

// longestLease bounds how long other programs wait for a draft that stays open.
const longestLease = 250 * time.Millisecond

// lease makes whoever opens a settings file wait while its draft is open. Closing the draft is not
// trapped, so without it a program that reads the file right afterwards could get the old content.
type lease struct {
	file  *safefs.Node
	path  string
	timer *time.Timer
}

// takeLease returns nil if the file is missing, or someone has it open.
func (k *Keeper) takeLease(absolute string) *lease {
	dir, err := safefs.Open(path.Dir(absolute))
	if err != nil {
		return nil
	}
	defer dir.Close()
	file, err := dir.OpenForWriting(path.Base(absolute))
	if err != nil {
		return nil
	} else if !file.ExcludeAll() {
		file.Close()
		return nil
	}
	l := &lease{file: file, path: absolute}
	l.timer = time.AfterFunc(longestLease, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		l.end()
	})
	return l
}

// write gives the file new content in place, for those who wait, unless it has been replaced or the lease is over.
func (l *lease) write(before, content []byte) error {
	if l == nil || l.file == nil || bytes.Equal(before, content) {
		return nil
	}
	leased, err := l.file.Info()
	if named, _ := safefs.Lstat(l.path); err != nil || named.Ino != leased.Ino {
		return err
	}
	if _, err := l.file.WriteAt(content, 0); err != nil {
		_, _ = l.file.WriteAt(before, 0) // This needs no new space.
		_ = l.file.Truncate(int64(len(before)))
		return err
	}
	return l.file.Truncate(int64(len(content)))
}

func (l *lease) end() {
	if l != nil && l.file != nil {
		l.timer.Stop()
		l.file.Readmit()
		l.file.Close()
		l.file = nil
	}
}
