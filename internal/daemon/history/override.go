package history

import (
	"clawrun/internal/api"
	"clawrun/internal/daemon/report"
	"clawrun/snapshot"
)

// inFull returns an operation as show and export give it. The user also gets the conversation before an override, which no command may read.
func (a asker) inFull(op snapshot.Operation) api.Operation {
	view := report.Operation(op)
	if kept := op.Verdict.Override; kept != nil && a.inside == nil {
		view.Judgement.Override = &api.Override{Score: kept.Score, Messages: []api.KeptMessage{}}
		for _, message := range kept.Messages {
			view.Judgement.Override.Messages = append(view.Judgement.Override.Messages, api.KeptMessage(message))
		}
	}
	return view
}
