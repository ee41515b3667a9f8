package api

import (
	"fmt"
	"strings"
	"time"

	"clawrun/internal/format/exchange"
	"clawrun/internal/format/gitchange"
)

// The types here are also what --json prints, so their keys are a lasting promise.

// Operation is one entry of the history.
type Operation struct {
	ID    string `json:"id"`
	Kind  string `json:"kind"`
	State string `json:"state"`
	Mode  string `json:"mode,omitempty"`
	// Device is the machine that it ran on, if it was read from a team's record.
	Device      string    `json:"device,omitempty"`
	DeviceID    string    `json:"device_id,omitempty"`
	Profile     string    `json:"profile,omitempty"`
	Workspace   string    `json:"workspace"`
	Dir         string    `json:"dir,omitempty"`
	Argv        []string  `json:"argv"`
	Command     string    `json:"command"`
	Run         string    `json:"run,omitempty"`
	Request     string    `json:"request,omitempty"`
	Intent      string    `json:"intent,omitempty"`
	ExitCode    *int      `json:"exit_code"`
	Started     time.Time `json:"started"`
	DurationMS  int64     `json:"duration_ms"`
	Reason      string    `json:"reason,omitempty"`
	Reverts     []string  `json:"reverts,omitempty"`
	Partial     bool      `json:"partial,omitempty"`
	Connections []string  `json:"connections,omitempty"`
	// Requests are those to the hosts that have a key or a rule. RequestsOmitted counts those that did not fit.
	Requests        []exchange.Request `json:"requests,omitempty"`
	RequestsOmitted int                `json:"requests_omitted,omitempty"`
	// NotUndone names what it did at services, which no rollback takes back.
	NotUndone []string `json:"not_undone,omitempty"`
	// UsedDocker means that it reached a container engine, so a rollback cannot undo all that it did.
	UsedDocker   bool       `json:"used_docker,omitempty"`
	Places       []string   `json:"-" cbor:"places"`
	RolledBackBy string     `json:"rolled_back_by,omitempty"`
	SplitFrom    string     `json:"split_from,omitempty"`
	Job          string     `json:"job,omitempty"`
	RemovedEnv   []string   `json:"removed_env,omitempty"`
	User         string     `json:"user,omitempty"`
	Judgement    *Judgement `json:"verdict,omitempty"`
	Answer       *Answer    `json:"answer,omitempty"`
	Sudo         *Sudo      `json:"sudo,omitempty"`
	Step         *Step      `json:"step,omitempty"`
	Summary      Summary    `json:"summary"`
	Changes      []Change   `json:"changes,omitzero" cbor:"changes"`
	Tables       Tables     `json:"-" cbor:"tables,omitempty"`
	GitAccount
}

// RequestLines has a line for each of its requests.
func (op Operation) RequestLines() (lines []string) {
	for _, request := range op.Requests {
		lines = append(lines, request.String())
	}
	if op.RequestsOmitted > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", op.RequestsOmitted))
	}
	return lines
}

// Judgement is policy's verdict on an operation that had some risk.
type Judgement struct {
	Decision Decision `json:"decision"`
	Risk     string   `json:"risk"`
	Reason   string   `json:"reason"`
	AskedBy  string   `json:"asked_by,omitempty"`
	// Because names what let the operation pass, if it was allowed or overridden.
	Because string `json:"because,omitempty"`
	// Override is set only by show and export.
	Override *Override `json:"override,omitempty"`
}

// Decision is what policy, or after it a person, made of an operation.
type Decision string

// These are the possible decisions.
const (
	DecidedPass      Decision = "passed"     // The user asked for it, or its risk was low.
	DecidedWouldHold Decision = "would_hold" // Only the observe mode let it pass.
	DecidedHold      Decision = "held"
	DecidedAllow     Decision = "allowed" // A grant, the allowlist or the second opinion allowed it.
	DecidedOverride  Decision = "overridden"
	DecidedRefuse    Decision = "refused" // A call that a live command made was refused.
	DecidedApprove   Decision = "approved"
	DecidedReject    Decision = "rejected"
)

// Entry is one record of the journal. The record of a garbage collection starts a new chain, and has no operation.
type Entry struct {
	Hash     string    `json:"hash"`
	Previous string    `json:"previous_hash"`
	Time     time.Time `json:"time,omitzero"`
	*Operation
}

// Prompts counts how often policy asked the user for approval.
type Prompts struct {
	Waiting  int `json:"waiting"`
	Approved int `json:"approved"`
	Refused  int `json:"refused"`
	Spared   int `json:"spared"` // Spared counts the questions that a grant, a template, a habit or the second opinion answered.
}

// Summary counts an operation's changes by kind.
type Summary struct {
	Added    int `json:"added"`
	Modified int `json:"modified"`
	Deleted  int `json:"deleted"`
	Renamed  int `json:"renamed"`
	Metadata int `json:"metadata"`
}

func (s Summary) String() string {
	var parts []string
	for i, count := range []int{s.Added, s.Modified, s.Deleted, s.Renamed, s.Metadata} {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", []string{"added", "modified", "deleted", "renamed", "metadata"}[i]))
		}
	}
	if len(parts) == 0 {
		return "no changes"
	}
	return strings.Join(parts, ", ")
}

// Change is what happened to one path. JSON cannot hold a name that is not
// UTF-8, so such a name also comes in base64.
type Change struct {
	Path      string `json:"path"`
	PathBytes []byte `json:"path_base64,omitempty"`
	Change    string `json:"change"`
	From      string `json:"from,omitempty"`
	FromBytes []byte `json:"from_base64,omitempty"`
	Type      string `json:"type"`
	// Database is the URL of the database whose object Path names, or "" for a file. Only a table has the counts.
	Database   string `json:"database,omitempty"`
	RowsBefore *int64 `json:"rows_before,omitempty"`
	RowsAfter  *int64 `json:"rows_after,omitempty"`
}

// FileStat is the size of a change.
type FileStat struct {
	Change
	Insertions int  `json:"insertions"`
	Deletions  int  `json:"deletions"`
	Binary     bool `json:"binary"`
}

// Conflict is a path that is in the way.
type Conflict struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	By     string `json:"operation,omitempty"`
	// Database is the URL of the database whose object Path names, or "" for a file.
	Database string `json:"database,omitempty"`
	// Git is the part of a repository that the path holds. Its New is the commit that is there now.
	Git *gitchange.Change `json:"git,omitempty"`
	// Later means that the path was changed afterwards: by the operation By, or else outside clawrun.
	Later bool `json:"-" cbor:"later"`
	InUse bool `json:"-" cbor:"in_use"`
}

// RollbackResult says what a rollback came to.
type RollbackResult string

// These are the results of a rollback.
const (
	RollbackDone        RollbackResult = "rolled_back"
	RollbackAlreadyDone RollbackResult = "already_rolled_back"
	RollbackNothingToDo RollbackResult = "nothing_to_do"
	RollbackDryRun      RollbackResult = "dry_run"
)

// RolledBack is the answer to a rollback.
type RolledBack struct {
	Result      RollbackResult `json:"result"`
	ID          string         `json:"id,omitempty"` // ID names the rollback's own operation.
	Reverts     []string       `json:"reverts"`
	Partial     bool           `json:"partial,omitempty"`
	Merged      []string       `json:"merged,omitempty"`
	Overwritten []string       `json:"overwritten,omitempty"`
	NotUndone   []string       `json:"not_undone,omitempty"`
	Retimed     []string       `json:"retimed,omitempty"` // These files got the current time, since a later build stays.
	Skipped     []Skipped      `json:"skipped,omitempty"`
	Summary     Summary        `json:"summary"`
	Changes     []Change       `json:"changes"`
	Tables      Tables         `json:"-" cbor:"tables,omitempty"`
	GitAccount
}

// Skipped is a newer operation that undo passed over.
type Skipped struct {
	ID      string     `json:"id"`
	Command string     `json:"command"`
	Reason  SkipReason `json:"reason"`
	Detail  string     `json:"detail"` // Detail gives the reason in words.
}

// SkipReason says why undo passed an operation over.
type SkipReason string

// Job is a command that is running, or that left something running.
type Job struct {
	ID         string    `json:"id"`
	Background bool      `json:"background"`
	Mode       string    `json:"mode"`
	Workspace  string    `json:"workspace"`
	Argv       []string  `json:"argv"`
	Started    time.Time `json:"started"`
	Processes  []Process `json:"processes"`
	Ports      []uint16  `json:"ports"`
	// Agent is the name of a whole agent, which `clawrun agent` started.
	Agent string `json:"agent,omitempty"`
}

// Process is a process of a job. Its PID is the one seen inside the sandbox.
type Process struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
}

// Status describes the daemon.
type Status struct {
	Running bool   `json:"running"`
	Home    string `json:"home"`
	Daemon  struct {
		PID int `json:"pid"`
	} `json:"daemon"`
	Containerd struct {
		Address   string `json:"address"`
		Namespace string `json:"namespace"`
	} `json:"containerd"`
	Tasks []Task `json:"tasks"`
	// Agents has the whole agents that are running.
	Agents []Job `json:"agents,omitempty"`
	// Held counts the operations that wait for a decision. It is nil if only a running daemon could tell.
	Held   *int     `json:"held"`
	Layers []Layers `json:"layers"`
	// Sync has this machine's chains of records.
	Sync []SyncStatus `json:"sync,omitempty"`
}

// Task is a warm containerd task.
type Task struct {
	ID        string `json:"id"`
	Workspace string `json:"workspace"`
	Profile   string `json:"profile"`
	PID       int    `json:"pid"`
	Commands  int    `json:"commands"`
}

// Finding is the outcome of one of the doctor's checks.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"status"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
}

// Verdict says how a check went.
type Verdict string

// These are the results of a check.
const (
	Passed Verdict = "ok"
	Warned Verdict = "warning"
	Faulty Verdict = "failed"
	Absent Verdict = "absent"
)
