package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/team/bucket"
)

// These bound what a hostile bucket can cost one sync.
const (
	maxListed = 10_000
	maxNew    = 100
	maxName   = 200
	maxNote   = 1000
)

// lookBack is longer than any answer counts, so that one which came too late is still reported.
const lookBack = 30 * 24 * time.Hour

// settled stands in for the version of an object whose answer is never tried again, however it is rewritten.
const settled = "settled"

// Machine is the one that answers are meant for. Only one Apply may run at a time for a Dir.
type Machine struct {
	// Device is its ID, and Dir the directory of its local state.
	Device, Dir string
	// These are as in api.Approve.
	Profiles, Home, SearchPath string
	// Ask sends a request to its daemon.
	Ask func(api.Request) (api.Reply, error)
}

// pending is an answer that has been read, and not yet passed on.
type pending struct {
	answer
	object    bucket.Object
	statement api.Statement
}

// Apply passes each new answer to the daemon, and returns a line on what came of it. An answer that is refused is reported only once.
func (m Machine) Apply(ctx context.Context, b bucket.Bucket) (notes []string, err error) {
	file, oldest := filepath.Join(m.Dir, "answers.json"), nameAt(m.Device, time.Now().Add(-lookBack))
	before, err := readSeen(file)
	if err != nil {
		return nil, err
	}
	seen := map[string]string{}
	for name, version := range before {
		if version == settled && name > oldest {
			seen[name] = settled
		}
	}
	fresh, notes, err := m.list(ctx, b, oldest, before, seen)
	if err != nil {
		return nil, fmt.Errorf("cannot list the answers for this machine: %w", err)
	}
	answers, refusals, err := fetch(ctx, b, fresh, seen)
	notes = append(notes, refusals...)
	// If leads disagree, the rejection wins. After a failure, that order could not be kept.
	for _, rejections := range []bool{true, false} {
		for _, p := range answers {
			if err == nil && rejections == (p.statement.Action == api.Rejecting) {
				notes = append(notes, m.apply(p, seen)...)
			}
		}
	}
	if !maps.Equal(before, seen) {
		err = errors.Join(err, writeSeen(file, seen))
	}
	for i, note := range notes {
		notes[i] = display.Harmless(note[:min(len(note), maxNote)])
	}
	return notes, err
}

// list returns the objects that are new, and notes the others in seen.
func (m Machine) list(ctx context.Context, b bucket.Bucket, oldest string, before, seen map[string]string) (fresh []bucket.Object, notes []string, _ error) {
	listed, waiting := 0, 0
	for object, err := range b.List(ctx, folderOf(m.Device), oldest) {
		if err != nil {
			return nil, nil, err
		}
		if listed++; listed > maxListed {
			notes = append(notes, fmt.Sprintf("%s has over %d objects, and the rest are not read; remove those that are no answers", folderOf(m.Device), maxListed))
			break
		}
		switch version, known := before[object.Name]; {
		case len(object.Name) > maxName:
		case known && (version == settled || version == versionOf(object)):
			seen[object.Name] = version
		case len(fresh) < maxNew:
			fresh = append(fresh, object)
		default:
			waiting++
		}
	}
	if waiting > 0 {
		notes = append(notes, fmt.Sprintf("%d more answers wait for the next sync", waiting))
	}
	return fresh, notes, nil
}

func versionOf(object bucket.Object) string {
	return fmt.Sprintf("%d %.100q", object.Size, object.Version)
}

// fetch reads objects. For each that is no answer, it returns a line and makes a note in seen.
func fetch(ctx context.Context, b bucket.Bucket, objects []bucket.Object, seen map[string]string) (answers []pending, refusals []string, _ error) {
	for _, object := range objects {
		p := pending{object: object}
		data, err := b.Get(ctx, object.Name, maxSize)
		switch {
		case err == nil:
			p.answer, p.statement, err = decode(object.Name, data)
		case errors.Is(err, fs.ErrNotExist):
			continue
		case !errors.Is(err, bucket.ErrTooLarge):
			return nil, refusals, fmt.Errorf("cannot read %s: %w", display.Word(object.Name), err)
		}
		if err != nil {
			seen[object.Name] = versionOf(object)
			refusals = append(refusals, fmt.Sprintf("refused %s: %v; remove it from the bucket", display.Word(object.Name), err))
		} else {
			answers = append(answers, p)
		}
	}
	return answers, refusals, nil
}

func (m Machine) apply(p pending, seen map[string]string) []string {
	s := p.statement
	what := map[api.Action]string{api.Approving: "approval of " + s.Operation, api.Rejecting: "rejection of " + s.Operation, api.Delegating: "delegation of " + display.Word(s.Directory)}[s.Action]
	reply, err := m.Ask(m.request(p))
	if err == nil {
		seen[p.object.Name] = settled
		return append([]string{"applied the " + what + signedBy(reply)}, reply.Notes...)
	}
	switch api.AsFailure(err).Kind {
	case api.Failed:
		return []string{fmt.Sprintf("the next sync tries the %s again: %v", what, err)}
	case api.Held:
		// The signature was good, and a later replay must not apply what has been reported as a conflict.
		seen[p.object.Name] = settled
	default:
		// A forged signature must not block the real answer, should that be put back.
		seen[p.object.Name] = versionOf(p.object)
	}
	return []string{fmt.Sprintf("refused the %s: %v", what, err)}
}

func signedBy(reply api.Reply) string {
	for _, op := range reply.Operations {
		if op.Answer != nil && op.Answer.Proof != nil {
			return ", signed by " + cmp.Or(op.Answer.Proof.Signer, op.Answer.Proof.Key)
		}
	}
	return ""
}

func (m Machine) request(p pending) api.Request {
	s := p.statement
	ref, proof := api.Ref{Prefix: s.Operation}, &api.Proof{Level: api.BySignature, Signature: p.Signature, Remote: &api.Remote{Statement: p.Statement, Device: m.Device}}
	switch s.Action {
	case api.Approving:
		return api.Request{Approve: &api.Approve{Ref: ref, Route: api.ByRemote, Merge: s.Merge, Profiles: m.Profiles, Home: m.Home, SearchPath: m.SearchPath, Proof: proof}}
	case api.Rejecting:
		return api.Request{Reject: &api.Reject{Ref: ref, Route: api.ByRemote, Reason: s.Reason, Profiles: m.Profiles, Home: m.Home, Proof: proof}}
	default:
		return api.Request{
			Allow:      []api.Grant{{Kind: api.GrantDirectory, Value: s.Directory}},
			Delegation: &api.Delegation{As: api.Run{Profiles: m.Profiles}, Home: m.Home, Proof: proof},
		}
	}
}

// readSeen returns the version of each object that has been dealt with, by its name.
func readSeen(file string) (seen map[string]string, _ error) {
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &seen)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no answer is applied, since %s cannot be read (%w); remove that file", file, err)
	}
	return seen, nil
}

func writeSeen(file string, seen map[string]string) error {
	text, err := json.Marshal(seen)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(file), 0o700)
	}
	if err != nil {
		return err
	}
	return safefs.WriteDurably(file, text)
}
