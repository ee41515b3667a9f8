package history

import (
	"bytes"
	"iter"
	"path"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot"
)

// withPlaceholders shows env files to a command as it would see them now, however old the operation is.
func (a asker) withPlaceholders(effects iter.Seq[snapshot.Effect]) iter.Seq[snapshot.Effect] {
	if a.inside == nil || len(a.inside.Plan.EnvFiles.Patterns) == 0 {
		return effects
	}
	files := a.inside.Plan.EnvFiles
	return func(yield func(snapshot.Effect) bool) {
		for effect := range effects {
			if files.Has(effect.Path) || effect.From != "" && files.Has(effect.From) {
				show := func(content []byte) []byte { return files.Show(effect.Path, content) }
				// Content that cannot be read is left for the diff to report.
				effect.Before, _ = effect.Before.Rewritten(show)
				effect.After, _ = effect.After.Rewritten(show)
			}
			if !yield(effect) {
				return
			}
		}
	}
}

// checkEnvFiles refuses a command's rollback that would move an env file's secrets to a name at which commands see them.
func (r *reversal) checkEnvFiles() error {
	if r.inside == nil || len(r.inside.Plan.EnvFiles.Patterns) == 0 {
		return nil
	}
	files := r.inside.Plan.EnvFiles
	for effect := range r.plan.Changes.Effects() {
		if effect.From == "" || !files.Has(effect.From) || files.Has(effect.Path) {
			continue
		}
		if content := []byte(safefs.PeekText(path.Join(files.Workspace, effect.From))); len(content) == 0 && effect.Before.Size() > 0 || !bytes.Equal(files.Show(effect.From, content), content) {
			return api.Fail(api.Denied, "that rollback would move the real values of %s to %s, where commands can read them; ask the user to run it in a shell outside",
				display.Word(effect.From), display.Word(effect.Path))
		}
	}
	return nil
}
