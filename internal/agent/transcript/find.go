package transcript

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Dirs returns the directories in which the agents keep transcripts.
func Dirs() []string {
	home := os.Getenv("HOME")
	setting := func(variable, fallback string) string {
		value := cmp.Or(os.Getenv(variable), fallback)
		if value == "~" || strings.HasPrefix(value, "~/") {
			return home + value[1:]
		}
		return value
	}
	openClaw := setting("OPENCLAW_HOME", home) + "/.openclaw"
	if profile := os.Getenv("OPENCLAW_PROFILE"); profile != "" && profile != "default" {
		openClaw += "-" + profile
	}
	codex := setting("CODEX_HOME", home+"/.codex")
	return []string{setting("OPENCLAW_STATE_DIR", openClaw) + "/agents", setting("CLAUDE_CONFIG_DIR", home+"/.claude") + "/projects", codex + "/sessions", codex + "/archived_sessions"}
}

// Find returns the files below a directory that are named like transcripts and were written since the given time.
// It calls unreadable for each directory that it cannot list.
func Find(dir string, since time.Time, unreadable func(path string, cause error)) (paths []string) {
	_ = filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error { // The slash makes the walk follow a symlink.
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			unreadable(path, errors.Unwrap(err))
		case isTranscript(entry.Name()) && slices.ContainsFunc([]string{path, path + "-wal"}, func(path string) bool {
			info, err := os.Stat(path)
			return err == nil && info.Mode().IsRegular() && !info.ModTime().Before(since)
		}):
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func isTranscript(name string) bool {
	_, ending, isLines := strings.Cut(name, ".jsonl")
	return name == "openclaw-agent.sqlite" ||
		isLines && (ending == "" || ending == ".zst" || strings.HasPrefix(ending, ".deleted.") || strings.HasPrefix(ending, ".reset."))
}
