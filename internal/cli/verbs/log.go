package verbs

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/internal/config/settings"
)

func (a *app) logCommand() *cobra.Command {
	var query api.Log
	var limit uint
	log := &cobra.Command{
		Use:   "log [flags] [-- PATH...]",
		Short: "List operations, newest first",
		Args:  cobra.ArbitraryArgs,
	}
	flags := log.Flags()
	flags.UintVarP(&limit, "number", "n", 0, "list at most `N` operations")
	flags.BoolVar(&query.All, "all", false, "also list commands that changed nothing and reached no service")
	flags.Var((*moment)(&query.Since), "since", "only those since `WHEN`: 90m, 2d, 14:30 or 2026-01-02")
	flags.StringVar(&query.Text, "grep", "", "only those with `TEXT` in their command, intent, request or changed tables, in any case")
	flags.BoolVar(&query.Deleted, "deleted", false, "only those that deleted something, rows included, at PATH if one is given")
	flags.BoolVar(&query.Held, "held", false, "only those that wait for approve or reject, with the reason")
	flags.StringVar(&query.Run, "run", "", "only those of an agent's `RUN`")
	a.forReading(log)
	return a.verbAnywhere(log, false, func(daemon client.Client, _ api.Ref) error {
		if query.Limit = int(limit); !flags.Changed("number") {
			query.Limit = -1
		}
		if err := refuseEmpty(log, "run"); err != nil {
			return err
		}
		query.Paths = userPaths(flags.Args())
		reply, err := a.ask(daemon, api.Request{Log: &query})
		switch {
		case err != nil:
		case a.json:
			err = a.printJSON(append([]api.Operation{}, reply.Operations...))
		case len(reply.Operations) > 0 && query.Held:
			a.page()
			a.printHeld(reply.Operations)
		case len(reply.Operations) > 0:
			a.page()
			a.printLog(reply.Operations, "")
		case onTerminal():
			shell.Say("no operations to list")
		}
		return err
	})
}

// moment is the value of --since.
type moment time.Time

func (*moment) String() string { return "" }
func (*moment) Type() string   { return "when" }

func (m *moment) Set(text string) error {
	var age settings.Age
	if age.Set(text) == nil {
		*m = moment(time.Now().Add(-time.Duration(age)))
		return nil
	}
	for _, candidate := range []string{text, time.Now().Format(time.DateOnly) + " " + text} {
		for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", time.DateOnly} {
			if parsed, err := time.ParseInLocation(layout, candidate, time.Local); err == nil {
				if candidate != text && parsed.After(time.Now()) {
					parsed = parsed.AddDate(0, 0, -1)
				}
				*m = moment(parsed)
				return nil
			}
		}
	}
	return errors.New("write it like 90m, 2d, 14:30 or 2026-01-02")
}

func userPaths(written []string) (paths []api.Path) {
	here, _ := syscall.Getwd() // An operation may have removed the current directory.
	for _, path := range written {
		absolute := path
		if !filepath.IsAbs(path) {
			absolute = filepath.Join(here, path)
		}
		paths = append(paths, api.Path{Written: path, Absolute: physical(filepath.Clean(absolute)), Dir: here})
	}
	return paths
}

// physical resolves the symlinks in a path's directories. The path itself need not exist.
func physical(path string) string {
	dir := filepath.Dir(path)
	if dir == path {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return filepath.Join(resolved, filepath.Base(path))
	}
	return filepath.Join(physical(dir), filepath.Base(path))
}

func (a *app) printLog(ops []api.Operation, indent string) { a.printTable(a.logRows(ops, indent), 2) }

// printHeld keeps to one line for each operation, so that a script can cut out the IDs.
func (a *app) printHeld(ops []api.Operation) {
	rows := a.logRows(ops, "")
	for i, op := range ops {
		rows[i][len(rows[i])-1].text = shorten(display.Harmless(op.Command)) + a.paint(faint, "  # "+display.Harmless(op.Reason))
		if len(op.NotUndone) > 0 {
			rows[i][len(rows[i])-1].text += a.paint(yellow, "  # not undoable: "+shorten(display.Harmless(strings.Join(op.NotUndone, "; "))))
		}
	}
	a.printTable(rows, 2)
}

func (a *app) logRows(ops []api.Operation, indent string) (rows table) {
	here, _ := syscall.Getwd()
	elsewhere := slices.ContainsFunc(ops, func(op api.Operation) bool { return op.Workspace != "" && !safefs.Within(here, op.Workspace) })
	for _, op := range ops {
		summary, workspace, command := cell{op.Brief(), plain}, "", shorten(display.Harmless(op.Command))
		if op.Loses() {
			summary.colour = red
		}
		if elsewhere {
			workspace = display.Harmless(op.Workspace)
		}
		if op.Job != "" {
			command = "(job " + op.Job + ") " + command
		}
		if op.Kind == "access" { // It would look like a second run of the command that was blocked.
			command += a.paint(faint, "  # its blocked connection")
		}
		if op.Step != nil {
			summary.text, command = op.Step.Tally(), "(supervisor) "+command
			if op.Step.Detail != "" {
				command += a.paint(faint, "  # "+shorten(display.Harmless(op.Step.Detail)))
			}
		}
		if op.UsedDocker {
			command += a.paint(yellow, "  # used Docker, not wholly undoable")
		}
		if rest := op.NotUndoneBesideDocker(); len(rest) > 0 {
			command += a.paint(yellow, "  # not undoable: "+shorten(display.Harmless(strings.Join(rest, "; "))))
		}
		if len(op.Remarks()) > 0 {
			command += a.paint(faint, "  # "+places(op))
		}
		rows = append(rows, []cell{
			{indent + op.ID, yellow}, {ago(op.Started), plain}, standing(op), summary, {workspace, faint}, {runLabel(op.Run), cyan}, {command, plain},
		})
	}
	return rows
}

func places(op api.Operation) string {
	return shorten(display.Harmless(display.Tildes(strings.Join(op.Remarks(), ", "), shell.Home())))
}

// runLabel shortens an agent's long run ID to a prefix, which --run also accepts.
func runLabel(run string) string {
	if runes := []rune(run); len(runes) > 24 {
		run = string(runes[:13])
	} else if run == "" {
		return ""
	}
	return "run " + display.Word(run)
}

// standing returns the log's cell for an operation's state.
func standing(op api.Operation) cell {
	switch {
	case op.Step != nil && op.Step.IsSetback():
		return cell{display.Harmless(op.Step.Standing()), red}
	case op.Step != nil:
		return cell{display.Harmless(op.Step.Standing()), green}
	case op.RolledBackBy != "":
		return cell{"rolled back", faint}
	case op.State == "held", op.State == "running":
		return cell{op.State, bold}
	case op.State != "committed":
		return cell{op.State, faint}
	case op.ExitCode == nil:
		return cell{op.State, plain}
	case *op.ExitCode != 0:
		return cell{"exit " + strconv.Itoa(*op.ExitCode), red}
	case op.Judgement != nil && op.Judgement.Decision == api.DecidedWouldHold:
		return cell{"would hold", yellow}
	default:
		return cell{"ok", green}
	}
}

func refuseEmpty(verb *cobra.Command, flags ...string) error {
	for _, name := range flags {
		if flag := verb.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return misused(verb, "--%s cannot be empty", name)
		}
	}
	return nil
}
