package timeline

import (
	"fmt"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
)

// Fleet is the records in a team's bucket.
type Fleet interface {
	Run(prefix, device string) (run, deviceID string, err error)
	Log(query api.Log, device string) ([]api.Operation, error)
	Patch(api.Operation) ([]byte, error)
	Warnings() []string
}

// OfFleet returns the page of a run from the bucket at a URL, or of the latest run if none is named.
func OfFleet(fleet Fleet, url, run, device string) (page Page, err error) {
	if run, device, err = fleet.Run(run, device); err != nil {
		return page, err
	}
	ops, err := fleet.Log(api.Log{Limit: mostSteps + 1, All: true, Run: run}, device)
	if err != nil {
		return page, err
	}
	page = Page{Title: "Run " + run, Place: ops[0].Workspace + " on " + ops[0].Device + " (" + device + ")", Notes: fleet.Warnings()}
	page.addOperations(ops, func(op api.Operation, room int) (string, error) {
		if room == 0 {
			return "...", nil // The page is full, and only marks the diff as cut.
		}
		patch, err := fleet.Patch(op)
		return string(patch[:min(len(patch), room+longestText)]), err
	})
	// A rollback can only be made on the run's own machine.
	for _, t := range page.Turns {
		for i, s := range t.Steps {
			if t.Steps[i].Actions = nil; len(s.Actions) > 0 && s.Actions[0].Label == "Approve" {
				rest := fmt.Sprintf(" --from %s %s --device %s --key FILE", display.Word(url), s.ID, device)
				t.Steps[i].Actions = []action{{"Approve", "clawrun approve" + rest}, {"Reject", "clawrun reject" + rest}}
			}
		}
	}
	return page, nil
}
