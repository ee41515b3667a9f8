package snapshot

import (
	"cmp"
	"slices"
	"time"

	"clawrun/internal/format/exchange"
	"clawrun/internal/format/gitchange"
	"clawrun/snapshot/internal/history"
	"clawrun/snapshot/internal/overlay"
	"clawrun/snapshot/internal/tree"
)

// record is an operation as the journal holds it. Each record stands alone, and
// the last one with an ID replaces those before.
type record struct {
	ID        string        `cbor:"1,keyasint"`
	Kind      Kind          `cbor:"2,keyasint"`
	State     State         `cbor:"3,keyasint"`
	Mode      Mode          `cbor:"4,keyasint,omitempty"`
	Workspace string        `cbor:"5,keyasint,omitempty"`
	Dir       string        `cbor:"6,keyasint,omitempty"`
	Argv      []string      `cbor:"7,keyasint,omitempty"`
	Intent    string        `cbor:"8,keyasint,omitempty"`
	ExitCode  *int          `cbor:"9,keyasint,omitempty"`
	Started   int64         `cbor:"10,keyasint"` // The time is in Unix nanoseconds.
	Duration  time.Duration `cbor:"11,keyasint,omitempty"`
	Reverts   []string      `cbor:"12,keyasint,omitempty"`
	Reason    string        `cbor:"13,keyasint,omitempty"`
	Summary   [5]int        `cbor:"14,keyasint"`
	Manifest  tree.Content  `cbor:"15,keyasint,omitempty"`
	// Applying is the intent: the manifest is durable, and must reach the workspace.
	Applying  bool         `cbor:"16,keyasint,omitempty"`
	Others    []storedPart `cbor:"17,keyasint,omitempty"`
	Layers    []Root       `cbor:"18,keyasint,omitempty"` // These are a running command's roots, or nil for just the workspace with nothing hidden.
	Profile   string       `cbor:"19,keyasint,omitempty"`
	Removed   []string     `cbor:"20,keyasint,omitempty"`
	SplitFrom string       `cbor:"21,keyasint,omitempty"`
	Job       string       `cbor:"22,keyasint,omitempty"`
	Run       string       `cbor:"23,keyasint,omitempty"`
	Ended     int64        `cbor:"24,keyasint,omitempty"` // The operation reached its state at this time, in Unix nanoseconds.
	Partial   bool         `cbor:"25,keyasint,omitempty"`
	Contacts  []string     `cbor:"26,keyasint,omitempty"`
	Places    []string     `cbor:"27,keyasint,omitempty"`
	Continued bool         `cbor:"28,keyasint,omitempty"`
	Request   string       `cbor:"29,keyasint,omitempty"`
	Line      string       `cbor:"31,keyasint,omitempty"`
	Permit    string       `cbor:"32,keyasint,omitempty"`
	Verdict   Verdict      `cbor:"33,keyasint,omitzero"`
	User      string       `cbor:"34,keyasint,omitempty"`
	// Entangled is the path of a conflict that no approval can get past.
	Entangled string `cbor:"35,keyasint,omitempty"`
	// Unkept is that conflict's reason, if it is an env file's.
	Unkept string `cbor:"80,keyasint,omitempty"`
	// EnvCopies are what a running command was given for its env files.
	EnvCopies map[string]*overlay.EnvCopy `cbor:"81,keyasint,omitempty"`
	// Git is worked out when the changes are saved, since git may prune the commits later.
	Git gitchange.Account `cbor:"40,keyasint,omitzero"`
	// Outside has the upper directories in which a running command writes outside its roots.
	Outside   []string  `cbor:"41,keyasint,omitempty"`
	Settings  *Settings `cbor:"50,keyasint,omitempty"`
	Answer    *Answer   `cbor:"51,keyasint,omitempty"`
	ProofRule ProofRule `cbor:"52,keyasint,omitzero"`
	Sudo      *Sudo     `cbor:"56,keyasint,omitempty"`
	// Databases are not counted in Summary. Unsettled means that they may not yet be as State says.
	Databases []storedDatabase `cbor:"70,keyasint,omitempty"`
	Unsettled bool             `cbor:"71,keyasint,omitempty"`
	Requests  exchange.List    `cbor:"72,keyasint,omitzero"`
	Step      *Step            `cbor:"73,keyasint,omitempty"`
	// Applied is when the last of its changes had been made, in Unix nanoseconds, unless its command made them itself.
	Applied int64 `cbor:"82,keyasint,omitempty"`
	// Expiry is set in the record that a collection writes, which belongs to no operation.
	Expiry *expiry `cbor:"30,keyasint,omitempty"`
}

// storedPart is the manifest of a root other than the workspace.
type storedPart struct {
	Root      string       `cbor:"1,keyasint"`
	Manifest  tree.Content `cbor:"2,keyasint"`
	Transient bool         `cbor:"3,keyasint,omitempty"`
}

// otherRoots returns the directories besides the workspace that the record is about.
func (r *record) otherRoots() []string {
	var roots []string
	for _, other := range r.Others {
		roots = append(roots, other.Root)
	}
	for _, layer := range r.Layers {
		if layer.Path != r.Workspace && !slices.Contains(roots, layer.Path) {
			roots = append(roots, layer.Path)
		}
	}
	return roots
}

func newRecord(op Operation) record {
	return record{
		ID: op.ID, Kind: op.Kind, State: StateRunning, Mode: op.Mode, Workspace: op.Workspace, Dir: op.Dir,
		Argv: op.Argv, Intent: op.Intent, Started: time.Now().UnixNano(), Reverts: op.Reverts,
		Profile: op.Profile, Removed: op.Removed, Run: op.Run, Partial: op.Partial, Request: op.Request, Line: op.Line, Permit: op.Permit,
		Verdict: op.Verdict, User: op.User, ProofRule: op.ProofRule, Sudo: op.Sudo, Step: op.Step,
	}
}

func (r *record) operation() Operation {
	return Operation{
		ID: r.ID, Kind: r.Kind, State: r.State, Mode: r.Mode, Workspace: r.Workspace, Dir: r.Dir,
		Argv: r.Argv, Intent: r.Intent, ExitCode: r.ExitCode, Started: time.Unix(0, r.Started),
		Duration: r.Duration, Reverts: r.Reverts, Reason: r.Reason, Request: r.Request, Line: r.Line, Permit: r.Permit, Verdict: r.Verdict, User: r.User,
		Roots: r.otherRoots(), Profile: r.Profile, Removed: r.Removed, SplitFrom: r.SplitFrom, Job: r.Job,
		Run: r.Run, Continued: r.Continued, Ended: time.Unix(0, r.written()), Partial: r.Partial, Contacts: r.Contacts, Places: r.Places, Git: r.Git, Settings: r.Settings,
		Summary: r.counts(), Wrote: len(r.parts()) > 0 || r.changesDatabases(), Answer: r.Answer, ProofRule: r.ProofRule, Sudo: r.Sudo,
		Databases: r.databaseSummaries(), Unsettled: r.Unsettled, Requests: r.Requests, Step: r.Step,
	}
}

func (r *record) counts() Summary {
	files := Summary{r.Summary[0], r.Summary[1], r.Summary[2], r.Summary[3], r.Summary[4]}
	if len(r.Databases) == 0 {
		return files
	}
	return files.withDatabases(r.databaseSummaries())
}

func (r *record) summarize(parts []part) {
	set := ChangeSet{workspace: r.Workspace, parts: parts}
	s := set.Summary()
	r.Places = set.places()
	r.Summary = [5]int{s.Added, s.Modified, s.Deleted, s.Renamed, s.Metadata}
}

func (r *record) written() int64 { return cmp.Or(r.Ended, r.Started) }

// parts returns the manifest of each root that the operation changed.
func (r *record) parts() []storedPart {
	if r.Manifest.Size == 0 {
		return r.Others
	}
	return append([]storedPart{{Root: r.Workspace, Manifest: r.Manifest}}, r.Others...)
}

func (r *record) stopClock() { r.Duration = time.Since(time.Unix(0, r.Started)) }

// in returns the record with a new state.
func (r *record) in(state State, reason string) record {
	next := *r
	next.State, next.Reason, next.Applying, next.Layers, next.Ended = state, reason, false, nil, time.Now().UnixNano()
	next.EnvCopies = nil
	next.Outside = nil
	return next
}

// Header returns what the table of history keeps of the record.
func (r record) Header() history.Header {
	return history.Header{ID: r.ID, Marks: r.marks(), Written: r.written(), Reverts: r.Reverts, Partial: r.Partial, IsNote: r.Expiry != nil}
}

func (r *record) marks() (m history.Marks) {
	m = map[State]history.Marks{StateRunning: history.Running, StateHeld: history.Held, StateCommitted: history.Committed}[r.State]
	if r.Applying {
		m |= history.Applying
	}
	if r.counts() != (Summary{}) {
		m |= history.Changes
	}
	if r.Unsettled {
		m |= history.Unsettled
	}
	if len(r.notUndone()) > 0 {
		m |= history.Reached
	}
	if r.Step != nil {
		m |= history.Step
	}
	return m
}
