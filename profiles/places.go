package profiles

import (
	"path/filepath"
	"strings"
)

// Places is what a profile's paths are relative to.
type Places struct {
	Home, Workspace string // Either may be "".
	Getenv          func(name string) string
}

// PrivateCache starts out empty for commands under every profile, since browsers keep pages there.
const PrivateCache = "~/.cache"

var xdgDirs = [][2]string{
	{"~/.cache", "XDG_CACHE_HOME"}, {"~/.config", "XDG_CONFIG_HOME"}, {"~/.local/share", "XDG_DATA_HOME"}, {"~/.local/state", "XDG_STATE_HOME"},
}

// Expand returns the absolute paths that a profile's paths stand for. A variable
// may hold none or several. A path below ~/.config and its like also stands for
// the same below the XDG variable.
func (p Places) Expand(paths []string) []string {
	expanded := make([]string, 0, len(paths))
	put := func(base, rest string) {
		if filepath.IsAbs(base) {
			expanded = append(expanded, join(base, rest))
		}
	}
	moved := map[string]string{}
	for _, dir := range xdgDirs {
		if elsewhere := p.Getenv(dir[1]); elsewhere != "" && elsewhere != p.Home+dir[0][1:] {
			moved[dir[0]] = elsewhere
		}
	}
	for _, path := range paths {
		switch start, rest, _ := strings.Cut(path, "/"); {
		case start == "":
			put(path, "")
		case start == "~":
			put(p.Home, rest)
			for usual, elsewhere := range moved {
				if below, found := strings.CutPrefix(path+"/", usual+"/"); found {
					put(elsewhere, below)
				}
			}
		case start[0] == '$':
			for _, base := range filepath.SplitList(p.Getenv(start[1:])) {
				put(base, rest)
			}
		default:
			put(p.Workspace, path)
		}
	}
	return expanded
}

// join is filepath.Join for an absolute base. Every command expands hundreds of paths, and nearly all need no cleaning.
func join(base, rest string) string {
	joined := base + "/"
	if rest != "" {
		joined = base + "/" + rest + "/"
	}
	if strings.Contains(joined, "//") || strings.Contains(joined, "./") {
		return filepath.Clean(joined)
	}
	return joined[:len(joined)-1]
}
