// Package setup makes clawrun an agent's shell, checks that this works, and can undo it.
package setup

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/aymanbagabas/go-udiff"

	"clawrun/internal/agent/hook"
	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/client"
	"clawrun/internal/config/statedir"
	"clawrun/profiles"
)

// Options say which agent to set up or remove, and how.
type Options struct {
	Agent string
	// Roots are projects to record, free of symlinks.
	Roots               []string
	Remove, Yes, DryRun bool
	// Service wraps OpenClaw's gateway service in `clawrun agent`, and leaves OpenClaw's settings alone.
	Service bool
}

type dialogue struct {
	place
	Options
	answers *bufio.Reader
	out     io.Writer
}

func newPlace(state statedir.Dir, agent string) (place, error) {
	self, err := os.Executable()
	p := place{agent: agent, state: state, home: os.Getenv("HOME"), program: filepath.Join(filepath.Dir(self), "clawrun")}
	if !filepath.IsAbs(p.home) {
		err = errors.New("HOME is not set, and the agents' settings are there; set it")
	}
	return p, err
}

// Run shows the changes, makes them if the user agrees, and reports whether all went as asked.
func Run(state statedir.Dir, options Options) (done bool, err error) {
	d := dialogue{Options: options, answers: bufio.NewReader(os.Stdin), out: os.Stdout}
	if d.place, err = newPlace(state, options.Agent); err != nil {
		return false, err
	}
	if d.Remove && d.agent == "openclaw" && !d.Service && ServiceStanding(state).SetUp {
		service := d
		service.service = true
		if done, err = service.run(); !done || err != nil {
			return done, err
		}
	}
	if d.service = d.Service; d.service && !d.Remove && len(d.gatewayUnits()) == 0 {
		return false, errNoService
	}
	return d.run()
}

func (d dialogue) run() (done bool, err error) {
	known, err := d.loadRecord()
	if err != nil {
		return false, err
	}
	r := d.recipeWith(d.Roots, known)
	steps, err := plan(r.files, known, d.Remove)
	if err != nil {
		return false, err
	}
	if d.show(r, steps); d.DryRun && (d.Remove || d.service) {
		return true, nil
	} else if d.DryRun {
		return true, d.offerEnvFiles(&known)
	}
	if len(steps) > 0 && !d.Yes && !d.agrees("Make these changes?") {
		fmt.Fprintln(d.out, "Nothing was changed. --yes makes the changes without asking.")
		return false, nil
	}
	// The agent may have written its files while the user was reading.
	if steps, err = plan(r.files, known, d.Remove); err != nil {
		return false, err
	} else if d.Remove {
		return true, d.remove(r, steps, known)
	}
	known.note(steps)
	known.Proved = false
	if err = d.saveRecord(known); err == nil {
		err = d.take(steps)
	}
	if err != nil {
		return false, err
	}
	if d.service {
		fmt.Fprintf(d.out, "The gateway is confined from its next start: %s\nTo take this back: clawrun setup openclaw --service --remove\n", r.afterwards)
		return true, nil
	}
	if err := d.offerEnvFiles(&known); err != nil {
		return false, err
	}
	d.offerGrants(&known)
	proof := d.prove(r)
	if fmt.Fprintln(d.out, proof.words); proof.confined {
		fmt.Fprintf(d.out, "To take this back: clawrun setup %s --remove\n", d.agent)
	}
	fmt.Fprintf(d.out, "In a terminal, prefer `clawrun agent %s`: it needs no set-up, and confines the agent's own tools too.\n", d.agent)
	if d.agent == "openclaw" && len(d.gatewayUnits()) > 0 && !ServiceStanding(d.state).SetUp {
		fmt.Fprintln(d.out, "`clawrun setup openclaw --service` does that for the gateway's service.")
	}
	known.Proved = proof.confined && proof.byAgent
	return proof.confined, d.saveRecord(known)
}

// recipeWith extends the agent's recipe with the file of roots, and with files from an earlier set-up that are no longer used.
func (p place) recipeWith(roots []string, known record) recipe {
	r := p.recipe()
	if hook.Agent(p.agent) == hook.Claude {
		r.files = append(r.files, p.claudeProjects(roots, known)...)
	}
	var listed []change
	for _, root := range slices.Concat(r.workspaces, roots) {
		listed = append(listed, line(root))
	}
	if !p.service {
		r.files = append(r.files, edit(filepath.Join(p.state.Roots(), p.agent), append(listed, skipped{whole("")})...))
	}
	for path := range known.Files {
		if filepath.Base(path) == profiles.WorkspaceFile {
			r.files = append(r.files, edit(path, skipped{envFilesKey{}}))
		} else if !slices.ContainsFunc(r.files, func(f file) bool { return f.path == path }) {
			r.files = append(r.files, edit(path, skipped{p.rules()}))
		}
	}
	return r
}

func (d dialogue) show(r recipe, steps []step) {
	if len(steps) == 0 {
		state := "set up already"
		if d.Remove {
			state = "not set up"
		}
		fmt.Fprintf(d.out, "%s is %s; nothing needs to change.\n", r.title, state)
		return
	}
	for _, s := range steps {
		switch name := display.Word(s.path); {
		case s.goes:
			fmt.Fprintf(d.out, "remove %s\n", name)
		case s.link != "":
			fmt.Fprintf(d.out, "link %s -> %s\n", name, display.Word(s.after))
		case strings.HasSuffix(s.path, ".js"):
			fmt.Fprintf(d.out, "write %s: clawrun's plugin, %d lines\n", name, strings.Count(s.after, "\n"))
		default:
			action := "write"
			if s.existed {
				action = "edit"
			}
			fmt.Fprintf(d.out, "%s %s\n", action, name)
			diff, _ := udiff.ToUnified("", "", s.before, udiff.Lines(s.before, s.after), 1)
			for _, line := range strings.Split(diff, "\n")[2:] {
				if !strings.HasPrefix(line, "@@") && !strings.HasPrefix(line, `\`) {
					fmt.Fprintln(d.out, strings.TrimRight("  "+display.Harmless(strings.NewReplacer("\t", "    ", "\r", "").Replace(line)), " "))
				}
			}
		}
	}
	if r.caveats != "" && !d.Remove {
		fmt.Fprintln(d.out, r.caveats)
	}
}

func (d dialogue) agrees(question string) bool {
	fmt.Fprint(d.out, question, " [y/N] ")
	answer, _ := d.answers.ReadString('\n') // The end of input counts as no.
	if !client.IsTerminal(0) || !strings.HasSuffix(answer, "\n") {
		fmt.Fprintln(d.out)
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

func (d dialogue) take(steps []step) error {
	for _, s := range steps {
		if err := s.take(); err != nil {
			return fmt.Errorf("cannot write %s (%w); remove the cause and run this again, or take back the rest with `clawrun setup %s --remove`", s.path, err, d.agent)
		}
	}
	return nil
}

// clawrun runs the program clawrun with these arguments.
func (p place) clawrun(args ...string) (string, error) {
	output, err := exec.Command(p.program, args...).CombinedOutput()
	if text := strings.TrimSpace(string(output)); err != nil && text != "" {
		err = errors.New(strings.TrimPrefix(text, "clawrun: "))
	}
	return string(output), err
}

func (d dialogue) remove(r recipe, steps []step, known record) error {
	// The agent's settings are reverted first, so that they never point to a removed file.
	slices.Reverse(steps)
	if err := d.take(steps); err != nil {
		return err
	}
	for _, grant := range known.Grants {
		said, _ := d.clawrun("revoke", "--workspace", grant[0], grant[1]) // The user may have revoked it already.
		fmt.Fprint(d.out, said)
	}
	if err := os.Remove(d.recordPath()); err != nil && !os.IsNotExist(err) {
		return err
	}
	// Only empty directories are removed.
	dirs := append([]string{d.state.Setups(), d.state.Agents(), d.state.Roots(), d.own(""), d.own("plugin")}, known.Dirs...)
	slices.Sort(dirs)
	for _, dir := range slices.Backward(dirs) {
		_ = syscall.Rmdir(dir)
	}
	if len(steps) > 0 && d.service {
		fmt.Fprintf(d.out, "The gateway runs outside from its next start: %s\n", r.afterwards)
	} else if len(steps) > 0 {
		fmt.Fprintf(d.out, "%s no longer uses clawrun, once it is restarted. History stays.\n", r.title)
	}
	return nil
}

var namedGrants = []struct {
	kind api.GrantKind
	what string
}{
	{api.GrantSSH, "fetch and push with your SSH keys, which they never see"},
	{api.GrantGitHub, "use your GitHub token, which they never see"},
	{api.GrantSigning, "sign commits with your key, which they never see"},
}

// offerGrants grants only what the user confirms. With --yes, it just prints the commands that would grant it.
func (d dialogue) offerGrants(known *record) {
	for _, root := range d.Roots {
		granted, _ := d.clawrun("grants", "--workspace", root)
		for _, grant := range namedGrants {
			kind := string(grant.kind)
			switch {
			case safefs.FileType(root+"/.git") == 0, strings.Contains("\n"+granted, "\n"+kind):
			case d.Yes:
				fmt.Fprintf(d.out, "For commands to %s: clawrun allow %s\n", grant.what, kind)
			case d.agrees(fmt.Sprintf("May commands in %s %s?", display.Word(root), grant.what)):
				said, err := d.clawrun("allow", "--workspace", root, kind)
				if fmt.Fprint(d.out, said); err == nil {
					known.Grants = append(known.Grants, [2]string{root, kind})
				}
			}
		}
	}
}

// Standing is how far an agent is set up.
type Standing struct {
	Installed, SetUp bool
	// Problem, if it is set, goes away when the agent is set up again.
	Problem string
}

// StandingOf reads an agent's files, and runs nothing.
func StandingOf(state statedir.Dir, agent string) Standing {
	_, missing := exec.LookPath(agent)
	p, err := newPlace(state, agent)
	return p.standing(missing == nil, err)
}

func (p place) standing(installed bool, err error) (s Standing) {
	known, unread := p.loadRecord()
	if s.Installed, s.SetUp = installed, len(known.Files) > 0 || unread != nil; !s.SetUp {
		return s
	}
	steps, unplanned := plan(p.recipeWith(nil, known).files, known, false)
	switch err = errors.Join(err, unread, unplanned); {
	case err != nil:
		s.Problem = err.Error()
	case len(steps) > 0:
		s.Problem = steps[0].path + " is not as clawrun needs it"
	case s.Installed && !known.Proved && !p.service && launchers[p.agent] != nil:
		s.Problem = "it has not been seen to confine a command"
	}
	return s
}
