package operation

import (
	"fmt"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// heldOutside reports whether the collected changes touch the user's visible files, which holds the whole command.
func (s *staged) heldOutside() bool {
	if len(s.home.Visible) == 0 {
		return false
	}
	near := pathsAround(s.home.Visible)
	return anyEffect(s.stage.Outside().Effects(), func(effect snapshot.Effect) bool { return near(effect.Path) || effect.From != "" && near(effect.From) })
}

// nameOutside returns the first few of the places that changes outside the workspace lie in.
func (s *staged) nameOutside(changes snapshot.ChangeSet) string {
	const most = 3
	var names []string
	count := 0
	for effect := range changes.Outline() {
		if count++; count <= most {
			names = append(names, fmt.Sprintf("%q", secret.Mask("~"+strings.TrimPrefix(effect.Path, s.lease.Home()))))
		}
	}
	if count > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), count-most)
	}
	return strings.Join(names, ", ")
}

// splitSettings makes the changes to the user's settings an operation of their own. Later commands see them meanwhile.
func (s *staged) splitSettings() error {
	changes := s.stage.Outside()
	if changes.Empty() {
		return nil
	}
	what, id := s.nameOutside(changes), api.NewID()
	state, reason, waiting := snapshot.StateHeld, "it changes "+what+", outside the workspace", id
	if earlier := s.judge.partHeldAlready(changes.Effects()); earlier != "" {
		state, reason, waiting = snapshot.StateDiscarded, sameChangeAs(earlier), earlier
	}
	note := fmt.Sprintf("held the change to %[2]s as %[1]s; later commands see it, but the real file is unchanged until the user approves it: they can see "+howToDecide, waiting, what)
	if s.Plan.Profile.Policy.Unattended {
		state, note = snapshot.StateDiscarded, fmt.Sprintf("only later commands see the change to %s, since this profile has nobody to approve it; `clawrun diff %s` shows it", what, id)
	}
	held, err := s.stage.SplitOutside(id, state, reason)
	if err == nil {
		s.keepSettings(held)
		s.notices.noteHold(waiting)
		s.notices.tell(note)
	}
	return err
}

// holdOutside holds all of a command's changes, because some are outside the workspace.
func (s *staged) holdOutside(changes judged) error {
	why := "it changes " + s.sumUpOutside(s.stage.Outside()) + ", outside the workspace"
	if len(changes.guard.findings) > 0 {
		why += ", and its change to " + changes.guard.name(1) + " would take effect outside the sandbox"
	}
	if approval.Holds(changes.verdict) {
		why += ", and " + secret.Mask(changes.finding.String())
	}
	if changes.conflict != nil {
		why += ", and " + changes.conflict.Error()
	}
	remedy := "nothing is lost and nothing needs to run again; tell the user, who can see " + howToDecide + s.offerToRemember()
	if raced(changes.conflict) {
		remedy = "approving overwrites that change, so to keep it, reject this and run the command again; tell the user, who can see " + howToDecide
	}
	return s.endWhole(s.judge.heldFor(changes.guard, s.stage.ID(), s.judge.current.Command, why, remedy))
}
