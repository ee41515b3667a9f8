package launch

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/profiles"
)

// described returns the table, with what the request's profile adds to it.
func described(request *api.Run) (map[string]profiles.Agent, error) {
	profile, err := profiles.Library(request.Profiles).Load(cmp.Or(request.Profile, profiles.Default))
	agents := maps.Clone(known())
	for name, own := range profile.Agents {
		agents[name] = own.Over(agents[name])
	}
	return agents, err
}

// IsKnown reports whether the table describes an agent.
func IsKnown(name string) bool {
	_, is := known()[name]
	return is
}

// Identify gives a request the name of the agent that it starts. If the user has chosen a name, that must have a description.
func Identify(request *api.Run, chosen string) error {
	agents, err := described(request)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(agents))
	if chosen != "" && !slices.Contains(names, chosen) {
		return api.Fail(api.Misused, "no agent is described as %q; give --as one of %s, or add [agents.%[1]s] to your profile", chosen, strings.Join(names, ", "))
	} else if chosen == "" {
		chosen = recognise(request.Command.Argv[0], names)
	}
	request.Agent = &api.Agent{Name: chosen}
	return nil
}

// recognise returns the one of names that a program is, or else the program's own name.
func recognise(program string, names []string) string {
	own := filepath.Base(program)
	found, err := exec.LookPath(program)
	if err != nil || slices.Contains(names, own) {
		return own
	}
	found, _ = filepath.Abs(found)
	way := safefs.Resolve(found, safefs.FileType)
	for _, step := range append(way.Links, way.Path) {
		if info, err := os.Stat(step); err == nil && !info.IsDir() && slices.Contains(names, filepath.Base(step)) {
			return filepath.Base(step)
		}
	}
	// The file may be a version of the agent, or its script. A version manager links all its programs to one file, so the path must have the name too.
	for _, name := range names {
		if usual, err := exec.LookPath(name); err == nil && strings.Contains(way.Path, name) && safefs.Resolve(usual, safefs.FileType).Path == way.Path {
			return name
		}
	}
	return own
}
