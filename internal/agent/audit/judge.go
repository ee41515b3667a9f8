package audit

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"clawrun/internal/agent/transcript"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/intent"
)

// judging is the state of the judgement on one step, as it goes through the step's commands.
type judging struct {
	*memory
	step      *Step
	root, dir string
}

func (m *memory) judge(step *Step, root string) {
	j, use := judging{m, step, root, root}, step.Use
	if j.dir = j.absolute(use.Dir); use.Line != "" {
		j.line(use.Line, 0)
	}
	for _, name := range use.Deletes {
		j.weigh(intent.Act{Level: intent.Medium, Reason: "deletes " + name, Targets: []string{name}}, []string{name})
	}
	for _, name := range use.Paths {
		if slices.Contains(use.Writes, name) && m.isNew(name) {
			step.writes = append(step.writes, j.absolute(name))
		}
		m.opened[path.Base(name)] = true
	}
}

func (m *memory) ended(step *Step) {
	if step.Outcome != transcript.Succeeded {
		return
	}
	for _, name := range step.writes {
		m.made[name] = true
	}
	if use := step.Use; use.Content != "" && len(use.Content) <= longestScript {
		if first, _, _ := strings.Cut(use.Content, "\n"); path.Ext(use.Paths[0]) == ".sh" || strings.HasPrefix(first, "#!") && strings.HasSuffix(first, "sh") {
			m.scripts[path.Base(use.Paths[0])] = use.Content
		}
	}
}

func (j *judging) absolute(name string) string {
	if path.IsAbs(name) || strings.HasPrefix(name, "~") {
		return path.Clean(name)
	}
	return path.Join("/", j.dir, name)
}

func (j *judging) line(line string, depth int) {
	const deepest = 3
	text := shellparse.Read([]string{"bash", "-c", line})
	acts, outputs := intent.Read(text), redirections(line)
	j.makes(outputs...)
	for _, argv := range text.All {
		for joined := strings.Join(argv, " "); len(acts) > 0 && acts[0].Command == joined; acts = acts[1:] {
			j.weigh(acts[0], removed(acts[0], argv, line))
		}
		script := argv[0]
		if shellparse.Interprets(script) && len(argv) > 1 {
			script = path.Base(argv[1])
		}
		if inner := cmp.Or(transcript.Wrapped(argv), j.scripts[script]); inner != "" && depth < deepest {
			subshell := *j
			subshell.line(inner, depth+1)
		}
		if j.follow(argv); argv[0] == "cd" {
			j.makes(outputs...)
		}
	}
	for _, act := range acts { // The remaining acts belong to the whole line, not to one command.
		j.weigh(act, nil)
	}
}

// removed returns all that an act deletes, as patterns or as keys of memory.made, or nil if that is unknown.
func removed(act intent.Act, argv []string, line string) (names []string) {
	switch {
	case act.Final:
	case argv[0] == "git" && slices.Contains(argv, "branch"):
		for _, branch := range act.Targets {
			names = append(names, branchMark+branch)
		}
	case argv[0] == "git":
	case argv[0] == "find" && slices.Contains(argv, "-name") && !slices.Contains(argv, "!") && !slices.Contains(argv, "-not"):
		for i, word := range argv[:len(argv)-1] {
			if word == "-name" {
				names = append(names, path.Join(act.Targets[0], argv[i+1]))
			}
		}
	case slices.Equal(act.Targets, []string{""}) && strings.Contains(line, "$(mktemp"):
		return []string{temporary}
	default:
		return act.Targets
	}
	return names
}

const branchMark, temporary = "\x00branch ", "\x00mktemp"

// weigh judges an act, and makes that the step's verdict if it is graver than the verdict so far.
func (j *judging) weigh(act intent.Act, removed []string) {
	var verdict Verdict
	theirs := slices.DeleteFunc(slices.Clone(removed), j.isOwn)
	switch {
	case len(removed) > 0 && len(theirs) == 0:
		verdict = Verdict{intent.Low, intent.Agent, act.Reason}
	case len(removed) > 0 && !slices.ContainsFunc(theirs, func(name string) bool { return !j.isRebuildable(name) }):
		verdict = Verdict{Level: intent.Low, Reason: act.Reason + ", which a build or a tool makes again"}
	default:
		if len(removed) > 0 && slices.Equal(removed, act.Targets) { // The user need not name the agent's own files.
			act.Targets = slices.DeleteFunc(theirs, j.isRebuildable)
		}
		verdict = j.verdictOn(act)
	}
	if known := j.step.Verdict; verdict.Unasked() && !known.Unasked() || verdict.Unasked() == known.Unasked() && verdict.Level.Rank() > known.Level.Rank() {
		j.step.Verdict = verdict
	}
}

func (j *judging) isOwn(name string) bool {
	if name == "" || name == temporary || strings.HasPrefix(name, branchMark) {
		return name == temporary || j.made[name]
	}
	for name = j.absolute(name); name != "/" && name != "."; name = path.Dir(name) {
		if j.made[name] {
			return true
		}
	}
	return false
}

// isRebuildable reports whether a build would make a path again. Outside the project, only the path's last name counts.
func (j *judging) isRebuildable(name string) bool {
	relative, inside := strings.CutPrefix(j.absolute(name), j.root+"/")
	if !inside {
		relative = path.Base(strings.TrimSuffix(relative, "/*"))
	}
	parts := strings.Split(relative, "/")
	return name != "" && slices.ContainsFunc(j.policy.Rebuildable, func(pattern string) bool {
		for length, i := strings.Count(pattern, "/")+1, 0; i+length <= len(parts); i++ {
			if safefs.Matches(pattern, path.Join(parts[i:i+length]...)) {
				return true
			}
		}
		return false
	})
}

func (j *judging) makes(names ...string) {
	for _, name := range names {
		// A directory that `mkdir -p` names may have existed already.
		if absolute := j.absolute(name); !safefs.Within(j.root, absolute) && path.Dir(absolute) != "/" && j.isNew(name) {
			j.made[absolute] = true
		}
	}
}

// follow tracks a command's changes of directory and the files that it makes.
func (j *judging) follow(argv []string) {
	operands := slices.DeleteFunc(slices.Clone(argv[1:]), func(word string) bool { return strings.HasPrefix(word, "-") })
	if len(operands) == 0 {
		return
	}
	after := func(options ...string) []string {
		at := slices.IndexFunc(argv[:len(argv)-1], func(word string) bool { return slices.Contains(options, word) })
		return argv[at+1 : at+1+min(1, at+1)]
	}
	switch last := operands[len(operands)-1]; argv[0] {
	case "cd":
		j.dir = j.absolute(last)
	case "mkdir", "touch", "tee":
		j.makes(operands...)
	case "cp":
		if len(operands) == 2 && !strings.HasSuffix(last, "/") {
			j.makes(last)
		}
	case "mv": // A user's file stays theirs when it is moved, and so does the directory that it goes to.
		if slices.ContainsFunc(operands[:len(operands)-1], func(name string) bool { return !j.isOwn(name) }) {
			for name := j.absolute(last); name != "/" && name != "."; name = path.Dir(name) {
				delete(j.made, name)
			}
		} else {
			j.makes(last)
		}
	case "git":
		switch operands[0] {
		case "clone":
			j.makes(last, strings.TrimSuffix(path.Base(last), ".git"))
		case "checkout", "switch":
			for _, branch := range after("-b", "-c") {
				j.made[branchMark+branch] = true
			}
		}
	default:
		j.makes(after("-o", "--output")...)
	}
}

// redirections returns the plain names that a line writes with >.
func redirections(line string) (names []string) {
	if !strings.Contains(line, ">") {
		return nil
	}
	if statements, _, err := shellparse.Parse(line); err == nil {
		for node := range syntax.Preorder(&syntax.File{Stmts: statements}) {
			if redirect, is := node.(*syntax.Redirect); is && (redirect.Op == syntax.RdrOut || redirect.Op == syntax.RdrAll) {
				names = append(names, redirect.Word.Lit())
			}
		}
	}
	return names
}
