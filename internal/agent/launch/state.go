package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/profiles"
)

// addState describes the agent's own files. It makes the directories that a first start lacks, since the view mounts them.
func (s *Start) addState(needs profiles.Agent) {
	state := &s.Request.Agent.State
	state.Settings = map[string][]string{}
	var dirs []string
	for _, written := range needs.State {
		for _, name := range s.places.Expand([]string{written}) {
			if safefs.Within(resolved(s.places.Home), resolved(name)) {
				s.Notes = append(s.Notes, fmt.Sprintf("the agent cannot keep its files in %s, which holds your home directory; give it a directory of its own", name))
				continue
			}
			if state.Paths = append(state.Paths, name); strings.HasSuffix(written, "/") {
				s.makeDir(name)
			} else {
				s.makeDir(filepath.Dir(name))
			}
			if info, err := os.Stat(name); err == nil && info.IsDir() {
				dirs = append(dirs, name)
			}
		}
	}
	parts := func(patterns ...string) (absolute []string) {
		for _, pattern := range patterns {
			if strings.IndexAny(pattern, "/~$") == 0 {
				absolute = append(absolute, s.places.Expand([]string{pattern})...)
				continue
			}
			for _, dir := range dirs {
				absolute = append(absolute, filepath.Join(dir, pattern))
			}
		}
		return slices.DeleteFunc(absolute, func(name string) bool { return !safefs.WithinAny(name, state.Paths) })
	}
	state.Memory, state.Guarded, state.Caches = parts(needs.Memory...), parts(needs.Guarded...), parts(needs.Caches...)
	for pattern, keys := range needs.Settings {
		for _, name := range parts(pattern) {
			state.Settings[name] = keys
		}
	}
	for _, dir := range state.Caches {
		if safefs.WithinAny(dir, dirs) {
			s.makeDir(dir)
		}
	}
	s.Request.Memory = append(s.Request.Memory, state.Memory...)
}

func resolved(absolute string) string { return safefs.Resolve(absolute, safefs.FileType).Path }

func (s *Start) makeDir(dir string) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		s.Notes = append(s.Notes, fmt.Sprintf("the agent cannot keep its files in %s (%v); make that directory", dir, err))
	}
}
