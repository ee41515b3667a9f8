package verbs

import (
	"bytes"
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
	"clawrun/profiles"
)

// Timeline says what the page is of: a transcript, else a run, else the workspace's latest.
type Timeline struct {
	Transcript, Session string
	Policy              profiles.Policy
	Run, Workspace      string
}

func (a *app) timelineCommand() *cobra.Command {
	var of Timeline
	verb := &cobra.Command{
		Use: "timeline [-o FILE] [--run RUN | TRANSCRIPT]", Short: "Write an agent's run, or a transcript, as one HTML page",
		Long: `Write one self-contained HTML page with each request, command, verdict, reason and
diff of a run, by default this workspace's latest, or of a transcript. With --from,
the run is from any machine, and by default the latest of all.
Exit status: 0 written; 2 there is no such run or session; 125 failure.`,
	}
	flags := verb.Flags()
	output := flags.StringP("output", "o", "", "write the page to `FILE` (default: stdout, or on a terminal a new temporary file)")
	flags.StringVar(&of.Run, "run", "", "show this `RUN`, given by any unique prefix")
	flags.StringVar(&of.Session, "session", "", "of a transcript, show only the sessions whose IDs begin with `ID`")
	verb.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) > 1, len(args) == 1 && (args[0] == "" || flags.Changed("run")):
			return misused(verb, "timeline takes one transcript, or else --run")
		case len(args) == 1 && flags.Changed("from"):
			return misused(verb, "a team's record has no transcripts, so --from goes with --run")
		case len(args) == 0 && flags.Changed("session"):
			return misused(verb, "--session picks from a transcript, so name one")
		}
		of.Transcript = flags.Arg(0)
		source, _ := os.Stat(of.Transcript) // An error is reported when the transcript is read.
		if target, err := os.Stat(*output); err == nil && os.SameFile(source, target) {
			return misused(verb, "-o would overwrite the transcript, so name another file")
		}
		return refuseEmpty(verb, "output", "run", "session")
	}
	a.daemonSideVerb(verb, func(daemon client.Client) (err error) {
		if of.Transcript != "" {
			of.Policy, err = ownPolicy(daemon)
		} else if of.Run == "" {
			here, gone := shell.Surroundings(daemon)
			of.Workspace, _, err = shell.ChooseWorkspace(here, "")
			err = cmp.Or(gone, err)
		}
		var page bytes.Buffer
		if err == nil {
			err = a.daemonSide.Timeline(daemon, of, &page)
		}
		if err != nil {
			return err
		}
		return a.deliver(page.Bytes(), *output)
	})
	device := deviceFlag(verb)
	return a.orFrom(verb, a.reading(func(fleet Fleet, _ string) error {
		var page bytes.Buffer
		if err := fleet.Timeline(of.Run, *device, &page); err != nil {
			return err
		}
		return a.deliver(page.Bytes(), *output)
	}), "device")
}

// deliver writes the page to a file that only the user can read, since it holds their prompts and code.
func (a *app) deliver(page []byte, path string) (err error) {
	var file *os.File
	switch {
	case path == "-", path == "" && !onTerminal():
		_, err = a.out.Write(page)
		return err
	case path == "":
		file, err = os.CreateTemp("", "clawrun-timeline-*.html")
	default:
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	}
	if err == nil {
		_, err = file.Write(page)
		err = cmp.Or(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot write the page (%w); give -o a path that you can write", err)
	}
	fmt.Fprintf(a.out, "Wrote %s\n", display.Word(file.Name()))
	return nil
}
