package operation

import (
	"maps"
	"slices"
	"strings"

	"clawrun/internal/daemon/unseen"
	"clawrun/internal/policy/hint"
	"clawrun/sandbox/reach"
)

// beginSearch returns nil unless the command may look for something that is on the host.
func (c *execution) beginSearch() (search *unseen.Search) {
	if c.agent != nil || !unseen.Looks(c.text.Commands) {
		return nil
	}
	c.notices.attempt(func() {
		task := c.lease.Task()
		search = unseen.Begin(unseen.Command{
			Commands: c.text.Commands, Program: c.Request.Command.Argv[0], Getenv: c.Request.Command.Getenv,
			Init: task.Status().PID, Jobs: c.service.Jobs(task), IsRoot: !c.service.OneID,
			Shows: func(dir string) bool { return !c.Obstacles().Hides(dir) },
			User:  hint.User{Home: c.Plan.Sandbox.Files.Home, SearchPath: c.Plan.Sandbox.SearchPath, Bounds: c.Plan.Bounds},
		})
	})
	return search
}

// endSearch returns the line about what the command could not see, if any, and keeps the client from explaining the same again.
func (c *execution) endSearch(search *unseen.Search, ran *outcome) (lines []string) {
	if search == nil || ran.lost != nil {
		return nil
	}
	c.notices.attempt(func() {
		line, last := search.Explain(unseen.End{
			Code: ran.Code, Denials: c.process.Denials(), Contacts: c.process.Contacts(), Ports: slices.Collect(maps.Keys(c.process.Ports())),
		})
		if line == "" {
			return
		}
		if lines = []string{line}; last {
			ran.obstacles = nil
		} else if ran.obstacles != nil {
			ran.obstacles.Denials = slices.DeleteFunc(ran.obstacles.Denials, func(denial reach.Denial) bool {
				return denial.Kind == reach.DeniedSocket && strings.Contains(line, denial.Target)
			})
		}
	})
	return lines
}
