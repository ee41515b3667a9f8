package remote

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/config/statedir"
	"clawrun/internal/team/bucket"
	"clawrun/internal/team/chain"
	"clawrun/internal/team/fleet"
)

// mostShown is how many of an operation's changes the lead is shown.
const mostShown = 20

// draft is a statement, with what the lead reads before they sign it.
type draft struct {
	api.Statement
	about []string
}

// Answer signs and posts a statement for each target, and returns those that it has posted. It posts none unless all can be made.
func Answer(home statedir.Dir, request api.RemoteAnswer, say func(...string)) (posted []api.Statement, _ error) {
	ctx := context.Background()
	home, err := home.Prepare()
	if err != nil {
		return nil, err
	}
	drafts, err := draftAll(ctx, home, request, say)
	if err != nil {
		return nil, err
	}
	b, err := bucket.Open(request.URL, os.Getenv)
	if err != nil {
		return nil, err
	}
	for _, d := range drafts {
		for _, line := range d.about {
			say(display.Harmless(line))
		}
		if err := Post(ctx, b, d.Statement, request.Key, string(home)); err != nil {
			return posted, err
		}
		posted = append(posted, d.Statement)
	}
	return posted, nil
}

func draftAll(ctx context.Context, home statedir.Dir, request api.RemoteAnswer, say func(...string)) (drafts []draft, _ error) {
	team, err := fleet.Open(ctx, home, request.URL, os.Getenv)
	if err != nil {
		return nil, err
	}
	say(team.Warnings()...)
	for _, target := range request.Targets {
		d := draft{Statement: api.Statement{ID: api.NewID(), Action: request.Action, Signed: time.Now().UTC().Truncate(time.Millisecond)}}
		if request.Action == api.Delegating {
			err = d.delegate(team, request, target)
		} else {
			err = d.answer(team, request, target)
		}
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, d)
	}
	return drafts, nil
}

func (d *draft) answer(team *fleet.Fleet, request api.RemoteAnswer, prefix string) error {
	record, err := team.Find(prefix, request.Device)
	if err != nil {
		return err
	}
	op := record.Operation
	id := display.Harmless(op.ID)
	switch {
	case op.State != "held" || record.Digest == "":
		return api.Fail(api.Misused, "%s is %s, not held; `clawrun inbox --from %s` lists the operations that wait for a decision", id, display.Harmless(op.State), display.Word(request.URL))
	case op.Sudo != nil && d.Action == api.Approving:
		return api.Fail(api.Denied, "%[1]s stays held: it runs sudo, which needs that machine's terminal; its user can run `clawrun approve %[1]s` there", id)
	}
	d.Device, d.Operation, d.Digest, d.Expires = op.DeviceID, op.ID, record.Digest, d.Signed.Add(api.LongestAnswer)
	d.Merge, d.Reason, d.about = request.Merge, request.Reason, describe(d.Action, record)
	return nil
}

func describe(action api.Action, record chain.Record) []string {
	op := record.Operation
	lines := []string{
		fmt.Sprintf("your signature %ss %s on %s (%s), in %s: %s", action, op.ID, op.Device, op.DeviceID, cmp.Or(op.Dir, op.Workspace, "home"), op.Command),
	}
	if op.Reason != "" {
		lines = append(lines, "  it is held since "+op.Reason)
	}
	for _, change := range op.Changes[:min(len(op.Changes), mostShown)] {
		lines = append(lines, "  "+change.Change+" "+display.Word(change.Path))
	}
	if op.Summary != (api.Summary{}) {
		lines = append(lines, "  in all: "+op.Summary.String())
	}
	return lines
}

func (d *draft) delegate(team *fleet.Fleet, request api.RemoteAnswer, dir string) error {
	head, err := team.Device(request.Device)
	if err != nil {
		return err
	}
	if d.Directory, d.Workspace, err = place(dir, request.Workspace); err != nil {
		return err
	}
	d.Device, d.Expires = head.Device, d.Signed.Add(request.For)
	d.about = []string{fmt.Sprintf("your signature lets changes in %s pass on %s (%s), until %s", display.Word(d.Directory), head.Name, head.Device, d.Expires.Local().Format(time.DateTime))}
	return nil
}

// place returns a directory and its workspace as a statement names them. This machine's files say nothing about them.
func place(dir, workspace string) (_, _ string, _ error) {
	isRooted := func(name string) bool { return path.IsAbs(name) || strings.HasPrefix(path.Clean(name), "~/") }
	if workspace != "" && !isRooted(workspace) || workspace == "" && !isRooted(dir) || dir == "" {
		return "", "", api.Fail(api.Misused, "the directory is on another machine; give its path there from / or from '~/', or give --workspace such a path")
	} else if workspace == "" {
		return path.Clean(dir), "", nil
	}
	if workspace = path.Clean(workspace); !isRooted(dir) {
		dir = path.Join(workspace, dir)
	}
	if dir = path.Clean(dir); !strings.HasPrefix(dir+"/", workspace+"/") {
		return "", "", api.Fail(api.Misused, "%s is not in the workspace %s; name a directory there", display.Word(dir), display.Word(workspace))
	}
	return dir, workspace, nil
}
