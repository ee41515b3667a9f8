package operation

// takeUnread returns the answers that the workspace's agent has not read, if its model reads this command's notes.
func (c *execution) takeUnread() []string {
	if c.agent != nil || c.caller.edit != nil || c.Request.OwnDir != "" {
		return nil
	}
	return c.service.Unread.Take(c.Request.Workspace)
}
