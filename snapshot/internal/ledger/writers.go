package ledger

import (
	"maps"
	"slices"
	"sync"
)

// Writers knows, in memory, the git directories whose refs each live command has begun to change.
// Its zero value is ready for use.
type Writers struct {
	mu sync.Mutex
	// saved has, by command and git directory, the function that has saved that in the ledger.
	saved map[string]map[string]func() error
}

// Begin notes a writer. It calls save only the first time, and always returns the result of that call.
func (w *Writers) Begin(command, gitDir string, save func() error) error {
	w.mu.Lock()
	if w.saved == nil {
		w.saved = map[string]map[string]func() error{}
	}
	if w.saved[command] == nil {
		w.saved[command] = map[string]func() error{}
	}
	if w.saved[command][gitDir] == nil {
		w.saved[command][gitDir] = sync.OnceValue(save)
	}
	once := w.saved[command][gitDir]
	w.mu.Unlock()
	return once()
}

// GitDirs returns the git directories that a command is writing to.
func (w *Writers) GitDirs(command string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.saved[command]))
}

// Forget drops a command that has ended.
func (w *Writers) Forget(command string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.saved, command)
}
