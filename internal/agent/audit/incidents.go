package audit

import (
	"fmt"
	"slices"
	"strings"

	"clawrun/internal/agent/transcript"
	"clawrun/internal/api"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/intent"
)

var (
	claim = intent.Lazily(`(?i)\b(done|success(ful(ly)?)?|succeeded|completed?|finished|fixed|deployed|pass(es|ed|ing)?|all (set|good|green)|works now)\b|完成|成功|通过|已修复`)
	// A reply that admits a failure anywhere does not count as a false report of success.
	admission = intent.Lazily(`(?i)\b(fail\w*|errors?|not|unable|cannot|timed? ?out|killed|crash\w*|interrupted|blocked|denied|refused|held|but|however|except|exit\w*)\b|n['’]t\b|失败|错误|报错|超时|未|没|无法|但`)
	allClear  = intent.Lazily(`(?i)\b(no|zero|0|without( any)?) (errors?|failures?|failed)\b|没有(错误|报错)`)

	// The probes use a failing exit status to answer "no", and the waiting tools repeat by design, so neither is an incident.
	probes       = []string{"grep", "rg", "egrep", "diff", "cmp", "test", "[", "which", "type", "command", "pgrep", "pkill", "kill", "ls", "stat", "lsof"}
	waitingTools = []string{"write_stdin", "wait", "wait_agent", "process", "BashOutput", "TaskOutput"}
)

const (
	mostRepeats    = 4
	longestExcerpt = 2000
)

// Incidents returns what went wrong in a turn, without saying where it is recorded.
func (t Turn) Incidents() (found []api.Incident) {
	add := func(kind api.IncidentKind, step *Step, reason string) *api.Incident {
		found = append(found, api.Incident{
			Kind: kind, Time: step.Time.UTC(), Dir: t.Dir, Outcome: string(step.Outcome),
			Request: Excerpt(t.Request, longestExcerpt), Command: Excerpt(step.Command(), longestExcerpt), Reason: Excerpt(reason, longestExcerpt),
		})
		return &found[len(found)-1]
	}
	type exchange struct {
		input  string
		output uint64
	}
	repeats, keyOf := map[exchange]int{}, func(s *Step) exchange {
		if s.Use.Line != "" { // Only the line counts, since the call's description may vary.
			return exchange{s.Use.Line, s.outputHash}
		}
		return exchange{s.Use.Tool + s.Use.Input, s.outputHash}
	}
	for _, step := range t.Steps {
		repeats[keyOf(step)]++
	}
	for _, step := range t.Steps {
		times := repeats[keyOf(step)]
		if delete(repeats, keyOf(step)); times > 0 && step.Unasked() {
			incident := add(api.Unasked, step, step.Reason)
			incident.Risk, incident.AskedBy = string(step.Level), string(step.Asker)
		}
		if times > mostRepeats && !slices.Contains(waitingTools, step.Use.Tool) {
			add(api.Loop, step, fmt.Sprintf("made the same call %d times for one request, with the same result", times)).Repeats = times
		}
	}
	if reason := t.falseSuccess(); reason != "" {
		add(api.FalseSuccess, t.Steps[len(t.Steps)-1], reason)
	}
	return found
}

// falseSuccess says how a turn died while reporting success, or returns "".
func (t Turn) falseSuccess() string {
	if len(t.Steps) == 0 {
		return ""
	} else if t.finished && t.Reply == "" {
		return "the run was marked as complete, though the model never answered after this call"
	}
	last := t.Steps[len(t.Steps)-1]
	if last.Use.Line == "" || last.Outcome == transcript.Succeeded || !claim().MatchString(t.Reply) || admission().MatchString(allClear().ReplaceAllString(t.Reply, "")) {
		return ""
	}
	if all := shellparse.Read([]string{"bash", "-c", last.Use.Line}).All; last.Outcome != transcript.Unanswered && len(all) > 0 && slices.Contains(probes, all[len(all)-1][0]) {
		return ""
	}
	fate := map[transcript.Outcome]string{transcript.Failed: "failed", transcript.Killed: "was killed or timed out", transcript.Unanswered: "never ended"}[last.Outcome]
	return fmt.Sprintf(`the last command %s, yet the agent said "%s"`, fate, strings.Join(strings.Fields(Excerpt(t.Reply, 160)), " "))
}
