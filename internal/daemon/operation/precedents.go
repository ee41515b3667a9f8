package operation

import (
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// precedents returns what a line, and its intent, did earlier in the workspace. What was rolled back or never applied sets no precedent.
func (j *Judge) precedents(line *lineCase) (found approval.Precedents) {
	const mostRead = 2000
	if j.Request.Agent != nil {
		return found // A whole agent's operations are named after tools, which do something else each time.
	}
	command, intent, read := secret.Mask(line.Command), secret.Mask(j.Request.Intent), 0
	for op := range j.service.Store.Notable() {
		if read++; read > mostRead {
			break
		}
		_, underReview := j.underReview.Load(op.ID)
		switch {
		case op.Workspace != j.Request.Workspace, op.Kind != snapshot.KindCommand, op.State != snapshot.StateCommitted, op.RevertedBy != "", op.Job != "", underReview:
		case op.Dir == j.Request.Command.Dir && report.CommandOf(op) == command:
			found.OfCommand = append(found.OfCommand, op.Summary)
		case intent != "" && op.Intent == intent:
			found.OfIntent = append(found.OfIntent, op.Summary)
		}
	}
	return found
}
