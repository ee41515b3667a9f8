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
	filterFlags(log, &query, "only")
	flags.StringVar(&query.Text, "grep", "", "only those with `TEXT` in their command, intent, request or changed tables, in any case")
	flags.BoolVar(&query.Deleted, "deleted", false, "only those that deleted something, rows included, at PATH if one is given")
	flags.BoolVar(&query.Held, "held", false, "only those that wait for approve or reject, with the reason")
	flags.StringVar(&query.Run, "run", "", "only those of an agent's `RUN`")
	a.forReading(log)
	complete := func() error {
		if query.Limit = int(limit); !flags.Changed("number") {
			query.Limit = -1
		}
		// A risky command that was refused has changed nothing.
		query.All, query.Paths = query.All || query.Risk != "", userPaths(flags.Args())
		return refuseEmpty(log, "run", "user")
	}
	a.verbAnywhere(log, false, func(daemon client.Client, _ api.Ref) error {
		if err := complete(); err != nil {
			return err
		}
		reply, err := a.ask(daemon, api.Request{Log: &query})
		if err != nil {
			return err
		}
		return a.printOperations(reply.Operations, query.Held)
	})
	device := deviceFlag(log)
	return a.orFrom(log, a.reading(func(fleet Fleet, _ string) error {
		if err := complete(); err != nil {
			return err
		}
		ops, err := fleet.Log(query, *device)
		if err != nil {
			return err
		}
		return a.printOperations(ops, query.Held)
	}), "device")
}

// filterFlags adds the filters that log and inbox share. Each one's help begins with only.
func filterFlags(verb *cobra.Command, query *api.Log, only string) {
	flags := verb.Flags()
	flags.Var((*moment)(&query.Since), "since", only+" those since `WHEN`: 90m, 2d, 14:30 or 2026-01-02")
	flags.Var((*moment)(&query.Until), "until", only+" those that began before `WHEN`")
	flags.StringVar(&query.User, "user", "", only+" those of the user with this `NAME`")
	flags.Var((*risk)(&query.Risk), "risk", only+" those of this `LEVEL` of risk or higher: low, medium, high or critical")
}

func (a *app) printOperations(ops []api.Operation, held bool) error {
	switch {
	case a.json:
		return a.printJSON(append([]api.Operation{}, ops...))
	case len(ops) > 0 && held:
		a.page()
		a.printHeld(ops)
	case len(ops) > 0:
		a.page()
		a.printLog(ops, "")
	case onTerminal():
		shell.Say("no operations to list")
	}
	return nil
}

// risk is the value of --risk.
type risk string

func (r *risk) String() string { return string(*r) }
func (*risk) Type() string     { return "level" }

func (r *risk) Set(text string) error {
	if *r = risk(text); !slices.Contains([]string{"low", "medium", "high", "critical"}, text) {
		return errors.New("it is low, medium, high or critical")
	}
	return nil
}

// moment is the value of --since or --until.
type moment time.Time

func (*moment) Type() string { return "when" }

func (m *moment) String() string {
	if time.Time(*m).IsZero() {
		return ""
	}
	return time.Time(*m).Format(time.RFC3339)
}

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
	elsewhere := slices.ContainsFunc(ops, func(op api.Operation) bool {
		return op.Workspace != "" && (op.DeviceID != "" || !safefs.Within(here, op.Workspace))
	})
	for _, op := range ops {
		summary, workspace, command := cell{shorten(display.Harmless(op.Brief())), plain}, "", shorten(display.Harmless(op.Command))
		if op.Loses() {
			summary.colour = red
		}
		if elsewhere {
			workspace = shorten(display.Harmless(op.Workspace))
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
			{indent + op.ID, yellow}, {a.devices[op.DeviceID], bold}, {ago(op.Started), plain}, standing(op), summary, {workspace, faint}, {runLabel(op.Run), cyan}, {command, plain},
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
