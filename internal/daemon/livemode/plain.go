package livemode

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shellparse"
)

// Act is what a plain command does to a path.
type Act uint8

// The acts that leave a file's bytes alone.
const (
	Move   Act = iota // The entry at From gets the name Path instead.
	Link              // The file at From gets the name Path too.
	Adjust            // The attributes or times are set, or an empty file or directory is made.
	Append
)

// Step is one act. Its paths are absolute, lie in the workspace, and have no symlinks.
type Step struct {
	Act        Act
	From, Path string
}

// These commands write no file of their own accord.
var (
	builtins = []string{":", "true", "false", "echo", "printf", "pwd", "test", "["}
	readers  = []string{"cat", "date", "du", "head", "ls", "seq", "stat", "tail", "wc"}
)

// plainOptions has, for each command that changes paths, the letters of the options that leave its meaning clear.
// A colon follows one that takes a value.
var plainOptions = map[string]string{
	"mv": "fvn", "git mv": "fv", "ln": "v", "chmod": "cfv", "chown": "cfv", "chgrp": "cfv", "touch": "acmd:r:t:", "mkdir": "pv", "tee": "a",
}

var systemDirs = []string{"/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin"}

// MayBePlain is a quick test that most lines without a step fail.
func MayBePlain(text shellparse.Text) bool {
	return text.Appends ||
		slices.ContainsFunc(text.Commands, func(argv []string) bool {
			return plainOptions[argv[0]] != "" && argv[0] != "mkdir" || argv[0] == "git" && len(argv) > 1 && argv[1] == "mv"
		})
}

// PlainSteps returns all that a command will do to files. It reports false unless the command
// consists of the system's own programs, which do no more than those steps.
func PlainSteps(argv []string, workspace, dir string, getenv func(string) string) ([]Step, bool) {
	simples, isPlain := shellparse.Simples(argv)
	if !isPlain || getenv("BASH_ENV") != "" || getenv("CDPATH") != "" {
		return nil, false
	}
	p := planner{workspace: workspace, dir: dir, getenv: getenv}
	isPlain = !slices.ContainsFunc(simples, func(simple shellparse.Simple) bool { return !p.add(simple) })
	return p.steps, isPlain
}

// planner follows a line's commands through the workspace as it is now.
type planner struct {
	workspace, dir string
	getenv         func(string) string
	steps          []Step
	made           []string // The line makes these directories.
}

func (p *planner) add(simple shellparse.Simple) bool {
	if files, known := p.expand(simple.Appends); !known || !p.addEach(Append, files) {
		return false
	}
	name := path.Base(simple.Name)
	switch {
	case slices.Contains(builtins, simple.Name):
		return true
	case simple.Name != "cd" && !p.isSystems(simple.Name):
		return false
	case slices.Contains(readers, name):
		return true
	}
	args, known := p.expand(simple.Args)
	if name == "git" && len(args) > 0 {
		name, args = "git "+args[0], args[1:]
	}
	switch {
	case !known:
		return false
	case name == "git status":
		return true
	case name == "cd":
		return simple.Certain && len(args) == 1 && p.enter(args[0])
	case name == "chmod" && len(args) > 0 && strings.HasPrefix(args[0], "-") && strings.Trim(args[0], "-wx") == "":
		return p.addEach(Adjust, args[1:])
	}
	operands, isPlain := operandsOf(args, plainOptions[name])
	return isPlain && len(operands) > 0 && (name != "tee" || len(operands) < len(args) && args[0] == "-a") && p.addCommand(name, operands)
}

func (p *planner) addCommand(name string, operands []string) bool {
	switch name {
	case "git mv":
		// For a submodule, git also rewrites settings that a live command may not.
		return safefs.FileType(p.workspace+"/.git") == unix.S_IFDIR && safefs.FileType(p.workspace+"/.gitmodules") == 0 && p.addPairs(Move, operands)
	case "mv":
		return p.addPairs(Move, operands)
	case "ln":
		return p.addPairs(Link, operands)
	case "chmod":
		return leavesReadable(operands[0]) && p.addEach(Adjust, operands[1:])
	case "chown", "chgrp":
		return p.addEach(Adjust, operands[1:])
	case "tee":
		return p.addEach(Append, operands)
	case "mkdir", "touch":
		first := len(p.steps)
		isPlain := p.addEach(Adjust, operands)
		for _, step := range p.steps[first:] {
			if name == "mkdir" {
				p.made = append(p.made, step.Path)
			}
		}
		return isPlain
	}
	return false
}

// leavesReadable reports whether a mode surely leaves a file to its owner to read. Policy holds a command that takes all access away.
func leavesReadable(mode string) bool {
	if strings.Trim(mode, "01234567") == "" {
		return len(mode) >= 3 && mode[len(mode)-3] >= '4'
	}
	return !slices.ContainsFunc(strings.Split(mode, ","), func(clause string) bool {
		at := strings.IndexAny(clause, "-=")
		return at >= 0 && (clause[0] != 'g' && clause[0] != 'o' || strings.ContainsAny(clause[:at], "ua")) &&
			(clause[at] == '-' && strings.Trim(clause[at:], "-wxXst") != "" || clause[at] == '=' && !strings.HasPrefix(clause[at:], "=r"))
	})
}

// operandsOf reports false if there is an option that is not among the letters.
func operandsOf(args []string, letters string) (operands []string, isPlain bool) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			return append(operands, args[i+1:]...), true
		case !strings.HasPrefix(arg, "-"):
			operands = append(operands, arg)
		case len(arg) == 2 && strings.Contains(letters, arg[1:]+":"):
			i++
		case len(arg) == 1, strings.ContainsFunc(arg[1:], func(r rune) bool {
			return !strings.ContainsRune(letters, r) || strings.Contains(letters, string(r)+":")
		}):
			return nil, false
		}
	}
	return operands, true
}

func (p *planner) expand(args []shellparse.Argument) (words []string, known bool) {
	for _, arg := range args {
		fields, known := arg.Expand(p.dir, p.getenv("HOME"))
		if !known {
			return nil, false
		}
		words = append(words, fields...)
	}
	return words, true
}

func (p *planner) isSystems(program string) bool {
	if strings.Contains(program, "/") {
		return slices.Contains(systemDirs, path.Dir(program))
	}
	for _, dir := range filepath.SplitList(p.getenv("PATH")) {
		if safefs.FileType(p.absolute(path.Join(dir, program))) != 0 {
			return slices.Contains(systemDirs, path.Clean(dir))
		}
	}
	return false
}

func (p *planner) absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return p.dir + "/" + name
}

// locate reports false for a path that is outside the workspace or in a git directory, that is
// a symlink, or that lies in a directory which an earlier step has moved, where it cannot be looked at.
func (p *planner) locate(name string) (string, bool) {
	found := safefs.Resolve(p.absolute(name), safefs.FileType).Path
	return found, name != "" && safefs.Within(found, p.workspace) && !strings.Contains(found+"/", "/.git/") &&
		safefs.FileType(path.Clean(p.absolute(name))) != unix.S_IFLNK &&
		!slices.ContainsFunc(p.steps, func(step Step) bool {
			return step.Act == Move && (safefs.Within(path.Dir(found), step.Path) || safefs.Within(found, step.From))
		})
}

func (p *planner) enter(name string) bool {
	dir, inside := p.locate(name)
	p.dir = dir
	return inside && name[0] != '-' && safefs.FileType(dir) == unix.S_IFDIR
}

// mostSteps bounds the work of planning.
const mostSteps = 256

func (p *planner) addEach(act Act, names []string) bool {
	for _, name := range names {
		found, inside := p.locate(name)
		if !inside || len(p.steps) == mostSteps || !slices.Contains([]uint32{0, unix.S_IFREG, unix.S_IFDIR}, safefs.FileType(found)) {
			return false
		}
		p.steps = append(p.steps, Step{Act: act, Path: found})
	}
	return true
}

// addPairs takes operands as mv and ln do. It reports false if one would replace anything.
func (p *planner) addPairs(act Act, operands []string) bool {
	last := len(operands) - 1
	target, inside := p.locate(operands[last])
	into := safefs.FileType(target) == unix.S_IFDIR || slices.Contains(p.made, target)
	if !inside || last == 0 || last > 1 && !into {
		return false
	}
	for _, name := range operands[:last] {
		step := Step{Act: act, Path: target}
		if step.From, inside = p.locate(name); into {
			step.Path = path.Join(target, path.Base(step.From))
		}
		fileType := safefs.FileType(step.From)
		if !inside || len(p.steps) == mostSteps || fileType != unix.S_IFREG && fileType != unix.S_IFDIR || safefs.FileType(step.Path) != 0 ||
			slices.ContainsFunc(p.steps, func(earlier Step) bool { return safefs.Within(earlier.Path, step.Path) }) {
			return false
		}
		p.steps = append(p.steps, step)
	}
	return true
}
