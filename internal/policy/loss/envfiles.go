package loss

import (
	"clawrun/internal/policy/envfile"
	"clawrun/internal/policy/filedata"
	"clawrun/snapshot"
)

// losesSecret reports whether an env file loses a value that commands cannot see. However much of its text lives on, no command could write that again.
// after is nil if the file is removed.
func (c *Case) losesSecret(name string, before, after snapshot.Content) bool {
	files := envfile.Set{Workspace: c.Workspace, Patterns: c.Profile.Filesystem.EnvFiles}
	if !files.Has(name) {
		return false
	}
	old, _ := filedata.Whole(before)
	var now []byte
	if after != nil {
		now, _ = filedata.Whole(after)
	}
	return files.Loses(name, old, now) && !c.Git.Keeps(c.absolute(name), before)
}
