package reader

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/thread"
)

// View is what a command is about to see, without its roots.
type View struct {
	Namespace int
	// Differs has the paths at and below which it may not show what the host has.
	Differs []string
}

// FirstProgram returns the path of a command's first program if that may start on the bind, and otherwise "".
// Its exec cannot be trapped, so it is judged ahead. words are those of the command's text.
func (r *Reader) FirstProgram(view View, spec command.Spec, words []string) string {
	host, err := openRoot()
	inside := -1
	defer func() { ipc.CloseAll([]int{host, inside}) }()
	if err != nil || r.namesFIFO(host, spec.Dir, slices.Concat(spec.Argv[1:], words)) {
		return ""
	}
	for _, program := range candidates(spec) {
		// Entering the view takes a thread, so the host stands in for it where it can.
		root, found := host, safefs.Resolve(program, safefs.FileType)
		if found.DependsOn(view.Differs) && !found.DependsOn([]string{r.Root}) {
			if inside < 0 && thread.Run(func() (err error) {
				if err = enter(view.Namespace); err == nil {
					inside, err = openRoot()
				}
				return err
			}) != nil {
				return ""
			}
			root = inside
		}
		if trusted, missing := r.Programs.trusts(root, program, spec.Argv); trusted {
			return program
		} else if missing == nil || found.Missing == "" {
			break
		}
	}
	return ""
}

func openRoot() (int, error) { return unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0) }

// candidates returns the absolute paths that the exec would try, in order.
func candidates(spec command.Spec) (paths []string) {
	name := cmp.Or(spec.Program, spec.Argv[0])
	dirs, set := spec.LookupEnv("PATH")
	if strings.Contains(name, "/") {
		dirs = ""
	} else if !set {
		return nil
	}
	for dir := range strings.SplitSeq(dirs, ":") {
		program := path.Join(dir, name)
		if !path.IsAbs(program) {
			program = path.Join(spec.Dir, program)
		}
		paths = append(paths, program)
	}
	return paths
}
