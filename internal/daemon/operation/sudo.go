package operation

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/secret"
	"clawrun/internal/policy/sudo"
	"clawrun/snapshot"
)

// asksForSudo reports whether the command is a request to the user. Otherwise its sudo is the shim, which refuses.
func (c *execution) asksForSudo() bool {
	return sudo.Asks(c.text) && !c.Plan.Profile.Policy.Unattended && !c.Request.DryRun && c.Request.OwnDir == "" && c.caller.edit == nil
}

// holdSudo holds a line that runs sudo. It does not consult policy, so that no grant, habit or override can pass it.
func (c *execution) holdSudo() error {
	op := c.operation("")
	line, err := c.describeSudo(&op)
	if err != nil {
		return api.Fail(api.Denied, "did not run it, and cannot ask the user to run it with sudo, since %v, or ask the user to run that step outside clawrun", err)
	}
	finding := approval.Finding{Level: line.Risk(), Reason: "runs sudo, so the user must run it outside the sandbox, where it cannot be undone"}
	op.Verdict = snapshot.Verdict{Decision: string(api.DecidedHold), Risk: string(finding.Level), Reason: finding.Reason}
	// The same line over other files is another request. This permit is never granted.
	permit := approval.OncePermit(op.Sudo.Dir, op.Sudo.Line, fmt.Sprint(op.Sudo.Inputs))
	permit.Kind = "sudo"
	id, err := c.service.HoldUnrun(op, permit, finding.String())
	if err != nil {
		return err
	}
	failure := c.judge.current.HeldFailure(id, "did not run it", finding, op.Verdict)
	failure.Message += fmt.Sprintf("; approving runs it, so change no file that it uses and do not run it again; `clawrun wait %s` gives you its output", id)
	if id != c.Request.ID {
		return withoutNotice(failure)
	}
	return failure
}

func (c *execution) describeSudo(op *snapshot.Operation) (sudo.Line, error) {
	text, view := c.judge.current.Command, c.Plan.Sandbox.Files
	// What runs is what the record shows, and the record has no secrets.
	if secret.Mask(text) != text || report.CommandOf(*op) != text {
		return sudo.Line{}, errors.New("it seems to contain a secret, which the record cannot keep; have it read that from a file")
	}
	line, err := sudo.Read(text)
	if err != nil {
		return line, err
	}
	place := sudo.Place{Dir: safefs.Resolve(op.Dir, safefs.FileType).Path, Home: view.Home, Workspace: op.Workspace, Writable: view.Roots}
	if view.RealCaches {
		for _, dir := range slices.Concat(view.Caches, view.Prefixes) {
			place.Writable = append(slices.Clip(place.Writable), safefs.Resolve(dir, safefs.FileType).Path)
		}
	}
	op.Sudo = &snapshot.Sudo{Line: text, Dir: place.Dir, Writable: place.Writable}
	op.Sudo.Inputs, err = place.Inputs(line)
	return line, err
}

// TellOfSudo leaves the outcome of an approved line for its agent's next command.
func (s *Service) TellOfSudo(op snapshot.Operation) error {
	const longest = 600
	note := fmt.Sprintf("the user ran %s with sudo, and it exited with %d", op.ID, *op.ExitCode)
	if output := []rune(strings.TrimSpace(op.Sudo.Output)); len(output) > longest {
		note += fmt.Sprintf("; `clawrun show %s` has its output, which ends: %s", op.ID, string(output[len(output)-longest:]))
	} else if len(output) > 0 {
		note += "; it printed: " + string(output)
	}
	return s.Unread.LeaveLine(About(op), note)
}
