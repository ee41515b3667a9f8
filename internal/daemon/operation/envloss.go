package operation

import (
	"fmt"
	"strings"

	"clawrun/internal/base/display"
	"clawrun/internal/policy/filedata"
	"clawrun/snapshot"
)

// notePlaceholders says that an env file was left with placeholders. A staged command waits for its outcome, which may explain them.
func (c *execution) notePlaceholders(name string) {
	if s, isStaged := c.mode.(*staged); isStaged {
		s.withPlaceholders.Store(name, true)
	} else {
		c.tellPlaceholders(name)
	}
}

func (c *execution) tellPlaceholders(name string) {
	c.notices.tellOnce(fmt.Sprintf("%s has placeholders and not the real values, which return only to the file and the name that they came from; the user can copy those in a shell outside", display.Word(name)))
}

// tellOfEnvFiles says which real values an operation took off the disk, or else which files it left with placeholders.
func (s *staged) tellOfEnvFiles(op snapshot.Operation) {
	lost := s.envFilesLostBy(op)
	if len(lost) > 0 {
		s.notices.tellOnce(fmt.Sprintf("real values from %s are now only in history, and any copy that a command made has placeholders; "+
			"`clawrun rollback %s` restores them, as does bringing such a copy back to its old path under clawrun", strings.Join(lost, ", "), op.ID))
	}
	for key := range s.withPlaceholders.Range {
		s.withPlaceholders.Delete(key)
		if name, isName := key.(string); isName && len(lost) == 0 {
			s.tellPlaceholders(name)
		}
	}
}

// envFilesLostBy returns the env files from which an operation has removed a secret.
func (s *staged) envFilesLostBy(op snapshot.Operation) (names []string) {
	files := s.Plan.EnvFiles
	if len(files.Patterns) == 0 || op.State != snapshot.StateCommitted || op.Summary.Deleted+op.Summary.Modified == 0 {
		return nil
	}
	changes, _ := s.service.Store.Changes(op.ID) // A damaged operation could not be rolled back either.
	for effect := range changes.Effects() {
		if !files.Has(effect.Path) || !filedata.IsFile(effect.Before) {
			continue
		}
		before, _ := filedata.Whole(effect.Before)
		var after []byte
		if filedata.IsFile(effect.After) {
			after, _ = filedata.Whole(effect.After)
		}
		if files.Loses(effect.Path, before, after) {
			names = append(names, display.Word(effect.Path))
		}
	}
	return names
}
