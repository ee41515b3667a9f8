package history

import (
	"fmt"
	"os"

	"clawrun/internal/api"
	"clawrun/internal/daemon/installs"
	"clawrun/profiles"
	"clawrun/snapshot"
)

// forgetInstall takes a rejected install away from later commands, and says so. held is the operation as it was before.
func (s *Service) forgetInstall(held snapshot.Operation) (notes []string) {
	if !installs.IsHold(held) {
		return nil
	} else if err := s.dropInstalled(held); err != nil {
		return []string{fmt.Sprintf("later commands may still see what %s installed (%v); run `clawrun gc --reset-layers` in its workspace", held.ID, err)}
	}
	return []string{fmt.Sprintf("later commands no longer see %s either, and get what you have installed", held.ID)}
}

// dropInstalled drops the commands' own copy of an install that was held, so that they see the user's files there.
func (s *Service) dropInstalled(held snapshot.Operation) error {
	if !installs.IsHold(held) {
		return nil
	}
	profile, err := s.Commands.Planner.Profile(&api.Run{Profile: held.Profile, Workspace: held.Workspace})
	if err != nil {
		profile, _ = profiles.Library("").Load(profiles.Default) // The built-in one always loads.
	}
	var patterns []string
	for _, home := range held.Roots {
		patterns = append(patterns, profiles.Places{Home: home, Getenv: os.Getenv}.Expand(profile.Filesystem.Installs)...)
	}
	changes, err := s.Store.Changes(held.ID)
	if err != nil {
		return err
	}
	runtime := s.Commands.Sandbox
	return runtime.ForgetCached(runtime.CachesOf(held.Workspace, held.Profile), installs.PathsOf(changes, patterns))
}
