package operation

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/policy/blocked"
	"clawrun/snapshot"
)

// holdBlocked makes a held operation of each domain and host port that the command was kept from, and gives the hint their IDs.
func (c *execution) holdBlocked(ran outcome) {
	if c.Plan.Profile.Policy.Unattended || c.Request.DryRun || !c.process.Refused() {
		return
	}
	// The grants are read anew, since the user may have made one while the command ran.
	granted, obstacles := c.service.Grants.Of(c.Request.Workspace), c.Obstacles()
	wanted := blocked.Wanted(c.process.Denials(), blocked.Rules{
		Mode: obstacles.Mode, Debugging: obstacles.Debugging, Ports: granted.Values(api.GrantPort),
		Domains: slices.Concat(c.Plan.Profile.Network.Allow, granted.Values(api.GrantDomain)),
	})
	wanted = slices.DeleteFunc(wanted, func(grant api.Grant) bool { return c.service.Grants.Check(grant) != nil })
	held, notices := c.askFor(slices.Clone(wanted))
	for _, grant := range wanted {
		c.notices.noteHold(held[grant.Value])
	}
	if ran.obstacles != nil {
		ran.obstacles.Held = held
	}
	// A command that did well without the connection is no reason to interrupt the user.
	if ran.Code != 0 && len(notices) > 0 {
		_ = c.caller.Send(api.Reply{Notice: notices[0]}) // The hold is there even if the client has gone.
	}
}

// askFor returns the ID of the operation that waits for each grant, by the grant's value, and a notice for each that is new.
func (c *execution) askFor(wanted []api.Grant) (held map[string]string, notices []*api.Notice) {
	const mostNew, mostWaiting = 3, 10
	if len(wanted) == 0 {
		return nil, nil
	}
	s := c.service
	s.holdingUnrun.Lock()
	defer s.holdingUnrun.Unlock()
	held = map[string]string{}
	for _, op := range s.Store.Held() {
		if op.Kind == snapshot.KindAccess && op.Workspace == c.Request.Workspace {
			held[blocked.GrantOf(op).Value] = op.ID
		}
	}
	wanted = slices.DeleteFunc(wanted, func(grant api.Grant) bool { return held[grant.Value] != "" })
	if len(wanted) == 0 || len(held) >= mostWaiting {
		return held, nil
	}
	rejected := s.rejectedLately(c.Request.Workspace)
	for _, grant := range wanted {
		if rejected[grant.Value] || len(notices) == mostNew || len(held) >= mostWaiting {
			continue
		}
		op := c.operation("")
		op.ID, op.Kind, op.Removed, op.Permit, op.Verdict = api.NewID(), snapshot.KindAccess, nil, blocked.Permit(grant), blocked.Verdict(grant)
		if _, err := s.Store.Note(op, snapshot.StateHeld, "it "+op.Verdict.Reason); err != nil {
			slog.Warn("could not hold a blocked connection for the user", "op", c.Request.ID, "error", err)
			break
		}
		held[grant.Value] = op.ID
		notices = append(notices, &api.Notice{
			Command: c.Plan.Profile.Policy.Notify, ID: op.ID, Workspace: op.Workspace, Untrusted: c.Plan.Sandbox.Files.Roots,
			Text: fmt.Sprintf("Held %[1]s, since a command %[2]s. See: clawrun show %[1]s", op.ID, op.Verdict.Reason),
		})
	}
	return held, notices
}

// rejectedLately returns the domains and ports that the user has refused a workspace within a day.
func (s *Service) rejectedLately(workspace string) map[string]bool {
	const window, mostRead = 24 * time.Hour, 2000
	rejected, read := map[string]bool{}, 0
	for op := range s.Store.Operations() {
		if read++; read > mostRead {
			break
		}
		if op.Kind == snapshot.KindAccess && op.Workspace == workspace && op.Answer != nil && !op.Answer.Approved && time.Since(op.Ended) < window {
			rejected[blocked.GrantOf(op).Value] = true
		}
	}
	return rejected
}
