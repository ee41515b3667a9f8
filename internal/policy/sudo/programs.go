package sudo

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
)

// systemPath is where sudo itself usually looks for a program.
var systemPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// Programs is how a line finds what it runs.
type Programs struct{ SearchPath, Shell, Sudo string }

// FindPrograms leaves out of the user's PATH what commands can write. It fails if one of the line's programs would still be theirs.
func FindPrograms(line Line, searchPath string, writable []string) (Programs, error) {
	writable = slices.Concat(writable, scratch)
	theirs := func(name string) bool {
		way := safefs.Resolve(name, safefs.FileType)
		return !path.IsAbs(name) || way.DependsOn(writable)
	}
	var dirs []string
	for _, dir := range slices.Concat(filepath.SplitList(searchPath), systemPath) {
		if !theirs(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	first := map[string]string{}
	for _, word := range append([]string{"sudo", "bash"}, line.Words...) {
		for _, name := range spellings(word) {
			for _, dir := range dirs {
				switch program := dir + "/" + name; {
				case strings.Contains(name, "/"), safefs.FileType(program) == 0, safefs.FileType(program) == unix.S_IFDIR:
				case theirs(program):
					return Programs{}, fmt.Errorf("%s leads to a file that commands can write; remove that link", display.Word(program))
				case first[name] == "" && unix.Access(program, unix.X_OK) == nil:
					first[name] = program
				}
			}
		}
	}
	for _, name := range []string{"sudo", "bash"} {
		if first[name] == "" {
			return Programs{}, fmt.Errorf("there is no %s on your PATH, outside the directories that commands can write; install it", name)
		}
	}
	return Programs{SearchPath: strings.Join(dirs, ":"), Shell: first["bash"], Sudo: first["sudo"]}, nil
}
