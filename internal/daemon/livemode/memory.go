// Package livemode finds the signs that a command needs the real workspace rather than
// an overlay. A wrong guess costs convenience, never confinement.
package livemode

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shellparse"
)

// Memory is the commands that turned out to need the real workspace, as a file
// of hashes. It is safe for concurrent use.
type Memory struct {
	path string
	mu   sync.Mutex
	keys []string
}

// OpenMemory reads the file. Without one, commands are learnt again.
func OpenMemory(path string) *Memory {
	text, _ := os.ReadFile(path)
	return &Memory{path: path, keys: strings.Fields(string(text))}
}

// Key identifies a command in a directory, ignoring any wrapper around it.
func Key(dir string, t shellparse.Text) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q %q", dir, t.Commands)))
}

// Knows reports whether the command has been learnt.
func (m *Memory) Knows(key string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Contains(m.keys, key)
}

// Learn remembers a command. Only the latest thousand are kept.
func (m *Memory) Learn(key string) {
	const most = 1000
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.Contains(m.keys, key) {
		return
	}
	m.keys = append(m.keys[max(0, len(m.keys)+1-most):], key)
	if err := safefs.WriteDurably(m.path, []byte(strings.Join(m.keys, "\n")+"\n")); err != nil {
		slog.Warn("cannot remember a live command past this daemon's life", "error", err)
	}
}
