package syncer

import (
	"reflect"
	"strings"
	"time"

	"clawrun/internal/api"
)

// class says what a field holds, and so whether it may leave the machine.
type class int

const (
	// private is message text, or something else that no pseudonym can make safe. A field that is not listed counts as such.
	private class = iota
	// content is a command's output, which may show files.
	content
	// plain is a number, a time, a random ID, a word of clawrun's own, or a struct whose fields have their own classes.
	plain
	// text may have names in it.
	text
	// These are each one name.
	userName
	hostName
)

// fields has the class of each field of an operation, by its type.
var fields = map[string]map[class]string{
	"api.Operation": {
		private:  "Request Intent",
		plain:    "ID DeviceID Kind State Mode ExitCode Started DurationMS Reverts Partial Requests RequestsOmitted UsedDocker RolledBackBy SplitFrom Job Judgement Answer Sudo Step Summary Changes Tables GitAccount",
		text:     "Profile Workspace Dir Argv Command Run Reason Connections NotUndone Places RemovedEnv",
		userName: "User", hostName: "Device",
	},
	"api.Judgement":     {private: "Because Override", plain: "Decision Risk", text: "Reason AskedBy"},
	"api.Answer":        {private: "Reason", plain: "Approved Route Proof"},
	"api.Proof":         {private: "Hash Signature Key Remote", plain: "Level", text: "Checker", userName: "Signer"},
	"api.Sudo":          {content: "Output", plain: "Running", text: "Line"},
	"api.Step":          {private: "Detail", plain: "Kind Number Outcome Checks"},
	"api.CheckResult":   {private: "Quote", content: "Output Review", plain: "Status ExitCode TimedOut", text: "Command"},
	"api.Summary":       {plain: "Added Modified Deleted Renamed Metadata"},
	"api.Change":        {private: "PathBytes FromBytes", plain: "Change Type RowsBefore RowsAfter", text: "Path From Database"},
	"api.GitAccount":    {plain: "Git Files"},
	"exchange.Request":  {plain: "Status Stopped Count", text: "Method Host Path"},
	"gitchange.Change":  {plain: "Kind Action Old New Gained Dropped Unmerged Uncounted Count Shared", text: "Repository Name From Worktree Names Text"},
	"gitchange.Commits": {plain: "Count Newest"},
	"gitchange.Commit":  {plain: "ID", text: "Subject"},
}

func classOf(owner reflect.Type, field string) (_ class, listed bool) {
	for c, names := range fields[owner.String()] {
		for name := range strings.FieldsSeq(names) {
			if name == field {
				return c, true
			}
		}
	}
	return private, false
}

// rewriter returns what becomes of the strings of a class, or nil to leave such a field out.
type rewriter func(class) func(string) string

func unchanged(s string) string { return s }

// operation returns a copy that shares nothing with op.
func (w rewriter) operation(op api.Operation) (copied api.Operation) {
	w.copy(reflect.ValueOf(&copied).Elem(), reflect.ValueOf(op), unchanged)
	return copied
}

func (w rewriter) copy(to, from reflect.Value, rewrite func(string) string) {
	switch kind := from.Kind(); {
	case kind == reflect.String:
		to.SetString(rewrite(from.String()))
	case kind == reflect.Pointer && !from.IsNil():
		to.Set(reflect.New(from.Type().Elem()))
		w.copy(to.Elem(), from.Elem(), rewrite)
	case kind == reflect.Slice && !from.IsNil():
		to.Set(reflect.MakeSlice(from.Type(), from.Len(), from.Len()))
		for i := range from.Len() {
			w.copy(to.Index(i), from.Index(i), rewrite)
		}
	case kind == reflect.Struct && from.Type() != reflect.TypeFor[time.Time]():
		for i := range from.NumField() {
			c, _ := classOf(from.Type(), from.Type().Field(i).Name)
			if rewrite := w(c); rewrite != nil {
				w.copy(to.Field(i), from.Field(i), rewrite)
			}
		}
	default:
		to.Set(from)
	}
}

func withoutContents(op api.Operation) api.Operation {
	return rewriter(func(c class) func(string) string {
		if c == content {
			return nil
		}
		return unchanged
	}).operation(op)
}

// anonymize returns an operation with only the listed fields, and with pseudonyms in them.
func (p *pseudonyms) anonymize(op api.Operation) api.Operation {
	// A step's own words may quote the task, or the agent's reply.
	if op.Step != nil {
		op.Reason, op.Command = "", op.Step.Title()
	}
	replace := p.replacerFor(op)
	treatments := map[class]func(string) string{plain: unchanged, text: replace, userName: p.person, hostName: p.host}
	return rewriter(func(c class) func(string) string { return treatments[c] }).operation(op)
}
