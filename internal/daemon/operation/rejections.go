package operation

// takeRejections returns the user's reasons that the workspace's agent has not read, if its model reads this command's notes.
func (c *execution) takeRejections() []string {
	if c.agent != nil || c.caller.edit != nil || c.Request.OwnDir != "" {
		return nil
	}
	return c.service.Rejections.Take(c.Request.Workspace)
}
