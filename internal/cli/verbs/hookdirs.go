package verbs

import (
	"cmp"
	"slices"

	"clawrun/internal/cli/shell"
	"clawrun/internal/config/session"
	"clawrun/internal/config/workspace"
)

// takeDirectories puts in the session the directories that the user gave the agent. What cannot be read again
// is kept with the agent's process, since it outlasts a session, and since a model can change the agent's directory.
func (h *hooked) takeDirectories() error {
	agent := h.Process()
	name := session.OfProcess(agent.ID + string(h.Agent))
	known := h.sessions.Load(name)
	added := h.AddedDirectory()
	if known.Start == "" || added != "" {
		known.Start = cmp.Or(known.Start, h.StartDir, h.Dir)
		if added != "" {
			known.Directories = append(known.Directories, added)
		}
		if err := h.sessions.Save(name, known); err != nil {
			return h.daemon.Home.Unwritable(err)
		}
	}
	here := shell.SurroundingsAt(h.daemon, known.Start)
	// The names stay unresolved, since only the daemon knows every place where a command could have made a symlink.
	h.session.Directories = slices.DeleteFunc(slices.Concat(h.GivenDirectories(agent, known.Start), known.Directories), func(name string) bool {
		return len(here.Given([]string{name}, h.session.Workspace)) == 0
	})
	// An agent that was started in no project works in the first directory that it was given.
	if h.session.Workspace == workspace.None {
		if dirs := here.Given(h.session.Directories, workspace.None); len(dirs) > 0 {
			h.session.Workspace = dirs[0]
		}
	}
	return nil
}

// addDirectory answers the hook that follows /add-dir.
func (h *hooked) addDirectory() error {
	if err := h.takeDirectories(); err != nil || h.session.Run == "" {
		return err
	} else if err := h.sessions.Save(h.Session, h.session); err != nil {
		return h.daemon.Home.Unwritable(err)
	}
	return nil
}
