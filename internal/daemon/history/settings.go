package history

import (
	"fmt"
	"iter"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// showSettings brings what later commands see of the paths up to date, and returns a note if it cannot.
func (s *Service) showSettings(op snapshot.Operation, paths []string) []string {
	if err := s.Commands.ShowSettings(op, paths); err != nil {
		return []string{fmt.Sprintf("later commands may see an outdated copy of the settings that it changes (%v)", err)}
	}
	return nil
}

// withoutCredentials redacts the real settings files, which an operation has once it is approved. One that cannot be read is left for the diff to report.
func withoutCredentials(op snapshot.Operation, effects iter.Seq[snapshot.Effect]) iter.Seq[snapshot.Effect] {
	if op.Settings == nil || !op.Settings.Real {
		return effects
	}
	return func(yield func(snapshot.Effect) bool) {
		for effect := range effects {
			if safefs.MatchesAbove(op.Settings.Redacted, effect.Path) {
				effect.Before, _ = effect.Before.Rewritten(secret.Redact)
				effect.After, _ = effect.After.Rewritten(secret.Redact)
			}
			if !yield(effect) {
				return
			}
		}
	}
}

// settingsRemedy returns how to get past a conflict in a settings file, or "" if it is in another.
func (s *Service) settingsRemedy(op snapshot.Operation, conflict snapshot.Conflict) string {
	if op.Settings == nil || !safefs.WithinAny(conflict.Path, op.Settings.Paths) || conflict.InUse() {
		return ""
	}
	remedy := fmt.Sprintf("`clawrun reject %s`, and run the command again", op.ID)
	if safefs.MatchesAbove(op.Settings.Redacted, conflict.Path) {
		remedy += ", in a shell outside clawrun if it changes or removes a credential"
	}
	for _, held := range s.Store.Held() {
		if held.Workspace == op.Workspace && held.Ended.Before(op.Ended) && slices.Contains(s.Commands.SettingsChanged(held), conflict.Path) {
			return fmt.Sprintf("it may build on %s, so approve that first; or %s", held.ID, remedy)
		}
	}
	return remedy
}
