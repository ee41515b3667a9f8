package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/client"
	"clawrun/internal/safefs"
	"clawrun/internal/wire"
)

func (a *app) logCommand() *cobra.Command {
	var query wire.Log
	var limit uint
	log := &cobra.Command{
		Use:   "log [-n N] [--all] [-- PATH...]",
		Short: "List operations, newest first",
		Args:  cobra.ArbitraryArgs,
	}
	log.Flags().UintVarP(&limit, "number", "n", 0, "list at most `N` operations")
	log.Flags().BoolVar(&query.All, "all", false, "also list commands that changed nothing")
	return a.verb(log, false, func(daemon client.Client, _ wire.Ref) error {
		here, _ := syscall.Getwd() // without one, only absolute paths match
		if query.Limit = int(limit); !log.Flags().Changed("number") {
			query.Limit = -1
		}
		for _, path := range log.Flags().Args() {
			if !filepath.IsAbs(path) {
				path = filepath.Join(here, path)
			}
			query.Paths = append(query.Paths, physical(filepath.Clean(path)))
		}
		reply, err := a.ask(daemon, wire.Request{Log: &query})
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(append([]wire.Operation{}, reply.Operations...))
		}
		return a.printLog(reply.Operations, here)
	})
}

// physical resolves the symlinks above a path, which itself may be gone.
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

func (a *app) printLog(ops []wire.Operation, here string) error {
	if len(ops) == 0 {
		if client.IsTerminal(int(os.Stdout.Fd())) {
			say("no operations to list")
		}
		return nil
	}
	elsewhere := slices.ContainsFunc(ops, func(op wire.Operation) bool { return op.Workspace != "" && !safefs.Within(here, op.Workspace) })
	table := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
	for _, op := range ops {
		row := fmt.Sprintf("%s\t%s\t%s\t%v\t", op.ID, op.Started.Local().Format(time.DateTime), standing(op), op.Summary)
		if elsewhere {
			row += harmless(op.Workspace) + "\t"
		}
		if op.Job != "" {
			row += "(job " + op.Job + ") "
		}
		fmt.Fprintln(table, row+shorten(commandLine(op.Argv)))
	}
	return table.Flush()
}

// standing is the one thing most worth knowing about an operation's fate.
func standing(op wire.Operation) string {
	switch {
	case op.RolledBackBy != "":
		return "rolled back"
	case op.State != "committed" || op.ExitCode == nil:
		return op.State
	case *op.ExitCode != 0:
		return "exit " + strconv.Itoa(*op.ExitCode)
	default:
		return "ok"
	}
}

func shorten(line string) string {
	const longest = 200
	if runes := []rune(line); len(runes) > longest {
		return string(runes[:longest]) + "..."
	}
	return line
}
