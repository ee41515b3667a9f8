package loss

import (
	"clawrun/internal/policy/filedata"
	"clawrun/snapshot"
)

// keepsOthersRows reports whether a database still has the rows that it had before the agent's own changes,
// as when the agent deletes a row that it added for a test.
func (c *Case) keepsOthersRows(main string, before databaseFiles, after snapshot.Content) bool {
	var start databaseFiles
	for i, content := range before {
		for _, step := range c.history(main + databaseSuffixes[i]) {
			if step.Kind == snapshot.Metadata {
				continue
			}
			// A gap between the agent's changes is someone else's change.
			if step.Kind == snapshot.Renamed || (content == nil) != (step.Kind == snapshot.Deleted) || content != nil && !filedata.Same(content, step.After) {
				return false
			}
			if content = nil; filedata.IsFile(step.Before) {
				content = step.Before
			}
		}
		start[i] = content
	}
	if start[0] == nil || start.tooLarge() {
		return false
	}
	loses, isDatabase := losesRows(start.recovered(), after)
	return isDatabase && !loses
}
