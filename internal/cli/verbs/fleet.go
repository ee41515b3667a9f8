package verbs

import (
	"fmt"
	"io"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

// Fleet is every machine's records in a team's bucket. A device is a machine's name or ID, or "" for any.
type Fleet interface {
	Log(query api.Log, device string) ([]api.Operation, error)
	Show(prefix, device string) (api.Operation, error)
	Patch(api.Operation) ([]byte, error)
	// Timeline writes the page of a run, or of the latest for "".
	Timeline(run, device string, page io.Writer) error
	Labels() map[string]string
	Warnings() []string
}

// reading returns what orFrom needs for a verb that reads a fleet. A damaged device is reported after the others' operations.
func (a *app) reading(read func(fleet Fleet, url string) error) func(client.Client, string) error {
	return func(daemon client.Client, url string) error {
		fleet, err := a.daemonSide.Fleet(daemon, url)
		if err != nil {
			return err
		}
		a.devices = fleet.Labels()
		err = a.flush(read(fleet, url))
		if warnings := fleet.Warnings(); len(warnings) > 0 {
			shell.Say(warnings...)
			a.status = exitDamaged
		}
		return err
	}
}

func (a *app) printFleetInbox(fleet Fleet, url string, query api.Log, device string) error {
	ops, err := fleet.Log(query, device)
	if err != nil {
		return err
	}
	if err = a.flush(a.printWaiting(ops)); len(ops) > 0 && !a.json {
		shell.Say(fmt.Sprintf("to approve one, run `clawrun approve --from %s` with its ID, and with --key and your SSH key", display.Word(url)))
	}
	return err
}

func (a *app) showFromFleet(fleet Fleet, prefix, device string, all bool) error {
	op, err := fleet.Show(prefix, device)
	if err != nil {
		return err
	}
	if op.Changes = append([]api.Change{}, op.Changes...); a.json {
		return a.printJSON(op)
	}
	a.page()
	a.printOperation(op)
	a.printAccount(op.GitAccount, op.Changes, all, "--all")
	if s := op.Summary; len(op.Changes) < s.Added+s.Modified+s.Deleted+s.Renamed+s.Metadata {
		fmt.Fprintln(a.out, a.paint(faint, "  (the record has only the first paths, and a moved directory as one)"))
	}
	return nil
}

func (a *app) diffFromFleet(fleet Fleet, prefix, device string) error {
	op, err := fleet.Show(prefix, device)
	if err != nil {
		return err
	}
	patch, err := fleet.Patch(op)
	switch {
	case err != nil:
	case a.json:
		err = a.printJSON(struct {
			ID        string   `json:"id"`
			Device    string   `json:"device"`
			DeviceID  string   `json:"device_id"`
			Patch     string   `json:"patch"`
			NotUndone []string `json:"not_undone,omitempty"`
			api.GitAccount
		}{op.ID, op.Device, op.DeviceID, string(patch), op.NotUndone, op.GitAccount})
	case onTerminal() || a.colourful():
		if onTerminal() {
			a.page()
			a.printHeading(op, false)
		}
		if len(patch) > 0 {
			_, err = io.WriteString(&patchView{app: a}, strings.TrimSuffix(string(patch), "\n")+"\n")
		}
	default:
		_, err = a.out.Write(patch)
	}
	return err
}
