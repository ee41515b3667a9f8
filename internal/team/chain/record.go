// Package chain writes, reads and verifies one machine's signed records in a bucket. docs/format.md specifies the objects.
//
//	head.go      the signed header, which is also the head, a witness and the start of a stamp
//	segment.go   a run of records under one header
//	writer.go    the local chain; send.go, witness.go and stamp.go take it to a bucket
//	read.go      another machine's chain; contents.go has its patches
//	check.go     fsck for a bucket; anchors.go has the evidence, and checkdevice.go and compare.go name what is wrong
package chain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"clawrun/internal/api"
)

// Record is an operation in one of its states. A later record with the same ID replaces it.
type Record struct {
	// Time is when it came to that state.
	Time time.Time `json:"time"`
	// Operation has the first of its changes.
	Operation api.Operation `json:"operation"`
	// Digest stands for a held operation's exact changes, and is what a lead signs.
	Digest string `json:"digest,omitempty"`
	// Contents is the SHA-256 of its patch, in hex, if that was sent.
	Contents string `json:"contents,omitempty"`
	// Shortened means that the operation was too large, so its lists are left out and its texts are cut.
	Shortened bool `json:"shortened,omitempty"`
}

const (
	maxRecordCost = 1 << 20
	maxID         = 64
)

// cost estimates the memory that a line takes once it is decoded. Its length alone would let a list of empty objects take a hundred times more.
func cost(line []byte) int {
	return len(line) + 64*(bytes.Count(line, []byte("{"))+bytes.Count(line, []byte(",")))
}

// line returns the record as JSON with a newline. One that is too large is shortened, since refusing it would stop all later ones.
func (r Record) line() ([]byte, error) {
	if id := r.Operation.ID; id == "" || len(id) > maxID {
		return nil, fmt.Errorf("%q is not an operation's ID", cut(id, maxID))
	}
	line, err := json.Marshal(r)
	if err == nil && cost(line) >= maxRecordCost {
		r.Operation, r.Shortened = shortened(r.Operation), true
		if line, err = json.Marshal(r); err == nil && cost(line) >= maxRecordCost {
			err = fmt.Errorf("the record of %s is too large", r.Operation.ID)
		}
	}
	return append(line, '\n'), err
}

func shortened(op api.Operation) api.Operation {
	const most = 1024
	short := api.Operation{
		ID: op.ID, Kind: op.Kind, State: op.State, Mode: op.Mode, Run: cut(op.Run, most), User: cut(op.User, most),
		Profile: cut(op.Profile, most), Workspace: cut(op.Workspace, most), Dir: cut(op.Dir, most), Argv: []string{}, Command: cut(op.Command, 4*most),
		Reason: cut(op.Reason, most), ExitCode: op.ExitCode, Started: op.Started, DurationMS: op.DurationMS, Summary: op.Summary,
		Partial: op.Partial, UsedDocker: op.UsedDocker, RolledBackBy: op.RolledBackBy, SplitFrom: op.SplitFrom,
	}
	if verdict := op.Judgement; verdict != nil {
		short.Judgement = &api.Judgement{Decision: verdict.Decision, Risk: verdict.Risk, Reason: cut(verdict.Reason, most)}
	}
	return short
}

func cut(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}
