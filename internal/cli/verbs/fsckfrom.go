package verbs

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/client"
)

// problemsShown is how many problems of one device are printed as text.
const problemsShown = 50

const resend = "To repair a device, move its damaged objects and its heads/ID out of the bucket, keep them as evidence, and run `clawrun sync` on it."

// teamRemedies are for the problems that resend does not mend.
var teamRemedies = map[api.ProblemKind]string{
	api.ProblemFork:       "A fork needs the device's key: find out who has it, or a copy of that machine's state directory.",
	api.ProblemGone:       "A device that has gone comes back with its next sync. If it was erased on purpose, remove the witness or file named above.",
	api.ProblemContents:   "Restore lost contents from a backup of the bucket. A sync does not send them again.",
	api.ProblemSigner:     "Add the key of a device that you know to sync.signers, and move the objects of any other out of the bucket.",
	api.ProblemStamp:      "Give --timestamp-ca the certificate of each authority that the team uses, and move any other stamp out of the bucket.",
	api.ProblemInvalid:    "Move the objects that do not belong out of the bucket.",
	api.ProblemUnreadable: "Make the objects that could not be checked readable, and check again.",
}

// orCheckTeam gives fsck the flag --from, and those that go with it.
func (a *app) orCheckTeam(fsck *cobra.Command) *cobra.Command {
	device := deviceFlag(fsck)
	authority := fsck.Flags().String("timestamp-ca", "", "with --from, verify the time stamps against the certificates in `FILE`")
	return a.orFrom(fsck, func(daemon client.Client, url string) error {
		checked, err := a.daemonSide.CheckTeam(daemon, api.CheckTeam{URL: url, Device: *device, TimestampCA: *authority})
		if err != nil {
			return err
		}
		if slices.ContainsFunc(checked.Problems, func(p api.TeamProblem) bool { return p.Kind != api.ProblemUnreadable }) {
			a.status = exitDamaged
		} else if !checked.OK {
			p := checked.Problems[0]
			return api.Fail(api.Failed, "%s: %s; no damage was found in the rest, so make it readable and check again", display.Harmless(p.Object), display.Harmless(p.Message))
		}
		if a.json {
			return a.printJSON(checked)
		}
		a.printTeamChecked(checked)
		return nil
	}, "device", "timestamp-ca")
}

func (a *app) printTeamChecked(c api.TeamChecked) {
	outcome := "all sound"
	if !c.OK {
		outcome = count(len(c.Problems)+c.ProblemsOmitted, "problem")
	}
	fmt.Fprintf(a.out, "Checked %s of %s: %s.\n", count(int(c.Records), "record"), count(len(c.Devices), "device"), outcome)
	byDevice, stamps := map[string][]api.TeamProblem{}, 0
	for _, problem := range c.Problems {
		byDevice[problem.DeviceID] = append(byDevice[problem.DeviceID], problem)
	}
	for _, device := range c.Devices {
		stamps += device.Stamps
		a.printTeamProblems(device.ID+"  "+device.Name, byDevice[device.ID])
	}
	a.printTeamProblems("Objects that anyone with access to the bucket may have written", byDevice[""])
	if c.ProblemsOmitted > 0 {
		fmt.Fprintf(a.out, "%d more did not fit; check one machine at a time with --device.\n", c.ProblemsOmitted)
	}
	for _, warning := range c.Warnings {
		fmt.Fprintf(a.out, "Warning: %s.\n", display.Harmless(warning))
	}
	switch {
	case c.StampsVerified:
		fmt.Fprintf(a.out, "Verified %s against the authority's certificate.\n", count(stamps, "time stamp"))
	case stamps > 0:
		fmt.Fprintf(a.out, "The authority of %s was not verified; give its certificate with --timestamp-ca FILE.\n", count(stamps, "time stamp"))
	}
	var said []string
	for _, problem := range c.Problems {
		if remedy := cmp.Or(teamRemedies[problem.Kind], resend); !slices.Contains(said, remedy) {
			said = append(said, remedy)
			fmt.Fprintln(a.out, remedy)
		}
	}
}

func (a *app) printTeamProblems(title string, problems []api.TeamProblem) {
	if len(problems) == 0 {
		return
	}
	fmt.Fprintln(a.out, display.Harmless(title))
	for _, problem := range problems[:min(len(problems), problemsShown)] {
		line := problem.Message
		if problem.Object != "" {
			line = problem.Object + ": " + line
		}
		fmt.Fprintf(a.out, "  %s\n", display.Harmless(line))
	}
	if more := len(problems) - problemsShown; more > 0 {
		fmt.Fprintf(a.out, "  and %d more, which --json lists\n", more)
	}
}
