package launch

import (
	"fmt"
	"os/exec"
	"path/filepath"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
)

// standIn shows the agent a stand-in at a path, for one of the machine's programs.
func (s *Start) standIn(path, name string) {
	program, _ := exec.LookPath(name) // The stand-in reports a program that is missing.
	if name == "sh" {
		// Scripts need the shell that /bin/sh leads to. If it is no link, bash behaves as sh under that name.
		if program = safefs.Resolve("/bin/sh", safefs.FileType).Path; filepath.Base(program) == "sh" {
			program = "/bin/bash"
		}
	}
	s.Request.Agent.Files[path] = fmt.Sprintf("#!%s/clawrun %s %s %s\n", api.AgentPrograms, api.StandInFlag, s.Request.Agent.Name, program)
}
