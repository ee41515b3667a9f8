package operation

import (
	"clawrun/internal/api"
	"clawrun/internal/config/session"
	"clawrun/internal/config/unread"
	"clawrun/snapshot"
)

// About returns what decides which agent is told of the answer to an operation.
func About(op snapshot.Operation) unread.About {
	return unread.About{Workspace: op.Workspace, Run: op.Run, ID: op.ID}
}

func (s *Service) unreadBy(reader *api.Run) []string {
	return s.Unread.Take(reader.Workspace, reader.Run, session.Dir(s.Runs.Dir))
}

// takeUnread returns the answers that the command's agent has not read, if its model reads this command's notes.
func (c *execution) takeUnread() []string {
	if c.agent != nil || c.caller.edit != nil || c.Request.OwnDir != "" {
		return nil
	}
	return c.service.unreadBy(c.Request)
}
