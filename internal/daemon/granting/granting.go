// Package granting serves the verbs that give, list and revoke grants, and reports on a delegated directory when its time is up.
package granting

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/databases"
	"clawrun/internal/daemon/dbpatch"
	"clawrun/internal/daemon/gitpatch"
	"clawrun/internal/daemon/report"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/policy/ceiling"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/keys"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// Service answers requests about grants.
type Service struct {
	Store   *snapshot.Store
	Grants  *grants.Store
	Keys    *keys.Ring
	Ceiling *ceiling.Latest
	// Reports is the directory that the report on each delegation is written to.
	Reports string
	// Flush brings the history of running jobs up to date.
	Flush     func()
	Databases *databases.Service
	// EndUngated ends the connections that were made before these gates.
	EndUngated func([]reach.Gate)
}

// Granted lists the grants, and counts how often each workspace's operations asked the user for approval.
func (s *Service) Granted() api.Reply {
	_, _ = s.Ceiling.Load() // A broken file marks every grant.
	reply := api.Reply{Notes: s.EndDelegations(), Grants: s.Grants.Listed(), Prompts: map[string]api.Prompts{}}
	for op := range s.Store.Operations() {
		count := reply.Prompts[op.Workspace]
		switch api.Decision(op.Verdict.Decision) {
		case api.DecidedHold:
			if op.State != snapshot.StateHeld {
				continue // It repeated another hold, and asked nothing new.
			}
			count.Waiting++
		case api.DecidedApprove:
			count.Approved++
		case api.DecidedReject:
			count.Refused++
		case api.DecidedAllow:
			count.Spared++
		default:
			continue
		}
		reply.Prompts[op.Workspace] = count
	}
	return reply
}

// CheckCeiling refuses grants that the machine's ceiling forbids, before anyone is asked for a proof.
// A lead's delegation is known only once its signature has been checked.
func (s *Service) CheckCeiling(wanted []api.Grant, delegation *api.Delegation) error {
	if _, err := s.Ceiling.Load(); err != nil || delegation != nil && delegation.Proof != nil && delegation.Proof.Remote != nil {
		return err
	}
	return s.Grants.Check(wanted...)
}

// Allow adds grants. A directory that is delegated again keeps its start, so that its report misses nothing.
func (s *Service) Allow(grants []api.Grant, login api.Login) (api.Reply, error) {
	notes, before := s.EndDelegations(), s.Grants.All()
	for i, grant := range grants {
		if earlier, found := s.Grants.First(func(g api.Grant) bool {
			return g.Kind == grant.Kind && g.Value == grant.Value
		}); found && grant.Kind == api.GrantDirectory {
			grants[i].Since, grants[i].Uses = earlier.Since, earlier.Uses
		}
	}
	if err := s.Grants.Add(grants); err != nil {
		return api.Reply{Notes: notes}, err
	}
	return api.Reply{Notes: slices.Concat(notes, s.settle(grants), s.admitDatabases(grants, before, login))}, nil
}

// Revoke takes grants back, and reports on the delegations among them.
func (s *Service) Revoke(grant api.Grant) (reply api.Reply, err error) {
	s.Flush()
	reply.Notes = s.EndDelegations()
	if reply.Grants, err = s.Grants.Remove(grant); err == nil && grant.Host == "" { // A key's other hosts still need its value.
		s.KeepKeys(reply.Grants, nil)
	}
	for _, removed := range reply.Grants {
		if removed.Kind == api.GrantDirectory && err == nil {
			removed.Expires = time.Now()
			reply.Notes = append(reply.Notes, s.reportOn(removed))
		}
	}
	return reply, err
}

// EndDelegations reports on the delegations whose time is up.
func (s *Service) EndDelegations() (notes []string) {
	for _, ended := range s.Grants.TakeEnded() {
		notes = append(notes, s.reportOn(ended))
	}
	return notes
}

// reportOn writes down all that changed in a directory while it was delegated, and returns the line that says so.
func (s *Service) reportOn(delegation api.Grant) string {
	var ops []snapshot.Operation
	for op := range s.Store.Notable() {
		if op.State == snapshot.StateCommitted && op.Ended.After(delegation.Since) && op.Ended.Before(delegation.Expires) && op.MayTouch(delegation.Value) {
			ops = append(ops, op)
		}
	}
	name := filepath.Join(s.Reports, fmt.Sprintf("%s-%s.diff", filepath.Base(delegation.Value), delegation.Expires.Format("20060102-150405.000")))
	ended := "the delegation of " + display.Word(delegation.Value) + " has ended"
	count, err := s.writeReport(name, delegation, ops)
	if err != nil {
		return fmt.Sprintf("%s, but its report is not whole (%v); `clawrun log -- %s` lists what changed", ended, err, display.Word(delegation.Value))
	}
	return fmt.Sprintf("%s; %s has the diff of each operation that changed it (%d)", ended, display.Word(name), count)
}

func (s *Service) writeReport(name string, delegation api.Grant, ops []snapshot.Operation) (count int, err error) {
	if err = os.MkdirAll(s.Reports, 0o700); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(name, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriter(file)
	fmt.Fprintf(out, "# %s was delegated from %s to %s.\n", display.Harmless(delegation.Value), delegation.Since.Format(time.RFC3339), delegation.Expires.Format(time.RFC3339))
	for _, op := range slices.Backward(ops) {
		changes, failure := report.ChangesOf(s.Store, op)
		effects := slices.DeleteFunc(slices.Collect(changes.Effects()), func(effect snapshot.Effect) bool {
			return !report.Touches(op, effect, func(absolute string) bool { return safefs.Within(absolute, delegation.Value) })
		})
		// The tables of a command that changed the directory are shown too, since its rollback takes them along.
		if len(effects) > 0 || len(report.DatabaseChanges(op.Databases)) > 0 && safefs.Within(op.Workspace, delegation.Value) {
			count++
			fmt.Fprintf(out, "\n# %s\n# To undo: rollback %s\n", display.Harmless(report.CommandOf(op)), op.ID)
			tables := dbpatch.Reading{Objects: dbimage.NetEffects(op.Databases)}
			failure = errors.Join(failure, tables.Write(out, changes.Databases(), changes.Rows()), gitpatch.Write(out, slices.Values(effects)))
		}
		err = errors.Join(err, failure)
	}
	return count, errors.Join(err, out.Flush(), file.Sync(), file.Close())
}
