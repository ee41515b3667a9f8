// Package workspace decides which directory a command may change.
package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
)

// Surroundings is what the choice depends on.
type Surroundings struct {
	Dir   string // Dir is the current directory, free of symlinks.
	Home  string
	Path  string // Path is the value of PATH.
	State string // State is clawrun's state directory.
	// Roots are the projects that the user has recorded, and Pinned is the workspace of the run's start.
	Roots  []string
	Pinned string
}

// None is pinned for an agent that was started in no project. Its model could otherwise choose one by changing directory.
const None = "none"

var (
	kernelDirs = []string{"/proc", "/sys", "/dev"}
	sharedDirs = []string{"/", "/tmp", "/var/tmp", "/run"}
)

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func (s Surroundings) forbidden(dir string) string {
	if safefs.Within(dir, resolved(s.State)) {
		return "lies in clawrun's own state directory"
	}
	if slices.ContainsFunc(kernelDirs, func(kernel string) bool { return safefs.Within(dir, kernel) }) &&
		!strings.HasPrefix(dir, "/dev/shm/") {
		return "belongs to the kernel"
	}
	return ""
}

// Unwritable says why a path without symlinks cannot be given to commands to write, or returns "".
func (s Surroundings) Unwritable(dir string) string {
	switch info, err := os.Stat(dir); {
	case os.IsNotExist(err):
		return "does not exist"
	case os.IsPermission(err):
		return "cannot be entered"
	case err != nil || !info.IsDir():
		return "is not a directory"
	default:
		return s.forbidden(dir)
	}
}

// Check returns a directory that the user chose, free of symlinks, and why it cannot be written or "".
func (s Surroundings) Check(name string) (dir, problem string) {
	if dir = name; !filepath.IsAbs(dir) {
		dir = s.Dir + "/" + dir
	}
	dir = safefs.Resolve(dir, safefs.FileType).Path
	return dir, s.Unwritable(dir)
}

// Named resolves a workspace that the user named, or says why it cannot be one.
func (s Surroundings) Named(name string) (string, error) {
	dir, problem := s.Check(name)
	if problem != "" {
		return "", fmt.Errorf("the workspace %q %s; name your project's directory with --workspace or CLAWRUN_WORKSPACE", name, problem)
	}
	return dir, nil
}

// Given returns those of the directories given to an agent that its commands may write, free of symlinks. It leaves out what
// could be a workspace only by name, such as home, and what is reached through a symlink that a command could have made.
func (s Surroundings) Given(names []string, workspace string) (dirs []string) {
	writable := append([]string{workspace}, s.Roots...)
	var found []safefs.Resolution
	for _, name := range names {
		if way := safefs.Resolve(name, safefs.FileType); s.Unwritable(way.Path) == "" && s.unsuitable(way.Path) == "" {
			found, writable = append(found, way), append(writable, way.Path)
		}
	}
	for _, way := range found {
		if !way.Through(writable) && !slices.Contains(dirs, way.Path) {
			dirs = append(dirs, way.Path)
		}
	}
	return dirs
}

// ReadRoots returns the absolute paths in the files of a directory, a line each.
func ReadRoots(dir string) (roots []string) {
	files, _ := os.ReadDir(dir) // A missing directory means that there are no roots.
	for _, file := range files {
		text, _ := os.ReadFile(filepath.Join(dir, file.Name()))
		roots = append(roots, strings.Split(string(text), "\n")...)
	}
	return slices.DeleteFunc(roots, func(line string) bool { return !filepath.IsAbs(line) })
}

// Find returns the nearest recorded root upwards, else the pinned workspace, else the nearest
// directory upwards that holds .git, else the current directory. If an agent should not
// write there unasked, it returns "" and a description of the directory.
//
// Git itself is never asked: a repository's configuration can run programs.
func (s Surroundings) Find() (workspace, unsuitable string) {
	for dir := s.Dir; dir != "/" && dir != "."; dir = filepath.Dir(dir) {
		if slices.Contains(s.Roots, dir) && s.Unwritable(dir) == "" {
			return dir, ""
		}
	}
	if s.Pinned == None {
		return "", "is in no project that the agent was started in, or in which the user has set the agent up"
	}
	if s.Pinned != "" && s.Unwritable(s.Pinned) == "" {
		return s.Pinned, ""
	}
	for dir := s.Dir; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			if s.unsuitable(dir) == "" {
				return dir, ""
			}
			break
		}
	}
	if unsuitable = s.unsuitable(s.Dir); unsuitable != "" {
		return "", unsuitable
	}
	return s.Dir, ""
}

// openClawWorkspaces matches, below home, the workspaces that OpenClaw keeps beside its settings.
const openClawWorkspaces = "/.openclaw*/workspace*"

func (s Surroundings) unsuitable(dir string) string {
	if slices.Contains(sharedDirs, dir) {
		return "is shared by the whole machine"
	}
	if filepath.IsAbs(s.Home) {
		switch home := resolved(s.Home); {
		case dir == home:
			return "is your home directory"
		case safefs.Within(home, dir):
			return "holds your home directory"
		case strings.HasPrefix(dir, home+"/.") && !safefs.MatchesAbove([]string{openClawWorkspaces}, dir[len(home):]):
			return "holds settings of your home directory"
		}
	}
	if info, err := os.Stat(dir); err == nil {
		for _, onPath := range filepath.SplitList(s.Path) {
			if other, err := os.Stat(onPath); err == nil && filepath.IsAbs(onPath) && os.SameFile(info, other) {
				return "is on your PATH"
			}
		}
	}
	return s.forbidden(dir)
}
