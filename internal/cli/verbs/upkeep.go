package verbs

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/client"
	"clawrun/internal/config/settings"
)

func (a *app) gcCommand() *cobra.Command {
	var request api.Collect
	var age settings.Age
	var size settings.Size
	var reset bool
	var workspace string
	var paths []string
	gc := &cobra.Command{
		Use:   "gc [--reset-layers [PATH...]]",
		Short: "Free old operations and private layers, or reset a workspace's layers",
		Long: `Let old operations expire, and free their space, as the daemon also does on its own.
An expired operation cannot be rolled back. Held and running ones never expire.

Private layers hold what commands wrote to caches and to dot-paths in home. They count towards
the size, and go before history does, least recently used first.`,
		Args: func(gc *cobra.Command, args []string) error {
			switch flags := gc.Flags(); {
			case !reset && (len(args) > 0 || flags.Changed("workspace")):
				return misused(gc, "gc takes no argument and no --workspace, except with --reset-layers")
			case reset && (flags.Changed("older-than") || flags.Changed("max-size") || request.ForgetDamaged):
				return misused(gc, "--reset-layers leaves history alone, so it takes no --older-than, --max-size or --forget-damaged")
			case len(args) > 0 && request.DryRun:
				return misused(gc, "--dry-run cannot tell what a path would free; leave out one of them")
			case slices.Contains(args, ""):
				return misused(gc, "a path is empty")
			}
			paths = args
			return nil
		},
	}
	flags := gc.Flags()
	flags.Var(&age, "older-than", "expire what is older than `AGE`, such as 12h (default: the settings', or 7d)")
	flags.Var(&size, "max-size", "expire the oldest until at most `SIZE` is left, such as 2GiB (default: the settings', or 10GiB)")
	flags.Lookup("max-size").DefValue = ""
	flags.BoolVar(&request.ForgetDamaged, "forget-damaged", false, "give up the operations that fsck names")
	flags.BoolVar(&request.DryRun, "dry-run", false, "say what would go, and remove nothing")
	flags.BoolVar(&reset, "reset-layers", false, "only empty this workspace's private layers, or the given paths in them")
	flags.StringVar(&workspace, "workspace", "", "with --reset-layers, the workspace `DIR` (default: the one here)")
	return a.verb(gc, func(daemon client.Client, _ api.Ref) (err error) {
		if reset {
			if request.ResetLayers, err = layersToReset(daemon, workspace, paths); err != nil {
				return err
			}
		}
		if flags.Changed("older-than") {
			request.OlderThan = new(time.Duration(age))
		}
		if flags.Changed("max-size") {
			request.MaxSize = new(int64(size))
		}
		reply, err := a.ask(daemon, api.Request{Collect: &request})
		if err != nil {
			return err
		} else if a.json {
			return a.printJSON(reply.Collected)
		}
		if a.printFreedLayers(reply.Collected); reset {
			if len(reply.Collected.FreedLayers) == 0 {
				fmt.Fprintln(a.out, "There was no space to free. Commands see the real files there.")
			}
			return nil
		}
		format, c := "Expired %s and freed %v. History has %s in %v.\n", reply.Collected
		if c.DryRun {
			format = "Would expire %s and free about %v, leaving %s in %v.\n"
		}
		fmt.Fprintf(a.out, format, count(c.Expired, "operation"), settings.Size(c.Freed), count(c.Kept, "operation"), settings.Size(c.Size))
		return nil
	})
}

func (a *app) fsckCommand() *cobra.Command {
	fsck := &cobra.Command{
		Use: "fsck [--from URL]", Short: "Check all saved content and the journal, or a team's record",
		Long: `Check all saved content, the journal's hash chain and the proofs of approvals, and name the
operations that any damage affects. Exit status: 0 sound; 1 damaged; 125 it could not check.

With --from, check every machine's signed chain in a team's record instead. It names each record
that was changed, removed or reordered, and a cut tail that a time stamp, another machine or this
one has seen.`,
	}
	return a.orCheckTeam(a.verb(fsck, func(daemon client.Client, _ api.Ref) error {
		reply, err := a.ask(daemon, api.Request{Check: true})
		if err != nil {
			return err
		}
		if !reply.Checked.OK {
			a.status = exitDamaged
		}
		if a.json {
			return a.printJSON(reply.Checked)
		}
		a.printChecked(reply.Checked, daemon.Home.Store())
		a.printProofs(reply.Checked)
		return nil
	}))
}

var losses = map[string]string{
	"record":  "a record of it in the journal is lost",
	"changes": "the list of its changes is lost, so it cannot be rolled back",
	"before":  "content that it replaced is lost, so those paths cannot be rolled back",
	"after":   "content that it wrote is lost, so its diff is not whole",
}

func (a *app) printChecked(c *api.Checked, store string) {
	fmt.Fprintf(a.out, "Checked %s, %s and the journal: ", count(c.Operations, "operation"), count(c.Blobs, "blob"))
	if c.OK {
		fmt.Fprintln(a.out, "all sound.")
		return
	} else if c.BadBlobs+c.Gaps+len(c.Damage) == 0 {
		fmt.Fprintln(a.out, "nothing is lost.")
		return
	}
	fmt.Fprintf(a.out, "%s, %s in the chain, %s affected.\n", count(c.BadBlobs, "damaged blob"), count(c.Gaps, "break"), count(len(c.Damage), "operation"))
	for _, damage := range c.Damage {
		fmt.Fprintf(a.out, "%s  %s\n  %s\n", damage.ID, shorten(display.Harmless(damage.Command)), losses[damage.Lost])
		if len(damage.Paths) > 0 {
			fmt.Fprintf(a.out, "  %s\n", shorten(display.Harmless(strings.Join(damage.Paths, ", "))))
		}
	}
	fmt.Fprintf(a.out, "After `clawrun stop`, restore %s from a backup if you have one. Otherwise, a rollback with --except for\n"+
		"each path above takes back what is left, and `clawrun gc --forget-damaged` then gives up those operations.\n", display.Word(store))
}
