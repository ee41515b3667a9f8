package launch

import (
	"path/filepath"
	"regexp"

	"clawrun/internal/base/safefs"
	"clawrun/internal/config/statedir"
)

func adaptAider(s *Start) error { //nolint:unparam // All adapters have one type.
	// aider asks SHELL only on a terminal, and never for its lint command.
	s.standIn("/bin/sh", "sh")
	settings := safefs.PeekText(filepath.Join(s.places.Home, ".aider.conf.yml")) // aider reports a file that it cannot read.
	for _, found := range regexp.MustCompile(`(?m)^openai-api-base:[ \t]*["']?([^\s"']+)`).FindAllStringSubmatch(settings, -1) {
		s.reach(found[1])
	}
	for _, address := range s.optionValues("--openai-api-base") {
		s.reach(address)
	}
	// `clawrun setup` names these two files in aider's settings. Without the shell, aider would run commands by itself.
	state, _ := statedir.Find() // The client has found it already.
	if own := filepath.Join(state.Agents(), "aider"); safefs.FileType(own) != 0 {
		s.standIn(filepath.Join(own, "bash"), "bash")
		s.Request.Agent.Files[filepath.Join(own, "rules.md")] = s.rules()
	}
	return nil
}
