package inbox

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"clawrun/internal/api"
	"clawrun/internal/client"
)

// rig drives a model with a clock of its own, and is its backend.
type rig struct {
	*model
	clock   time.Time
	timers  []tea.Msg
	held    []api.Operation
	detail  details
	refusal error
	calls   []string
}

func newRig(held ...api.Operation) *rig {
	r := &rig{clock: time.Unix(1e9, 0), held: held}
	r.model = newModel(r, "/home/u")
	r.now = func() time.Time { return r.clock }
	r.after = func(_ time.Duration, msg tea.Msg) tea.Cmd {
		r.timers = append(r.timers, msg)
		return nil
	}
	r.send(tea.WindowSizeMsg{Width: 80, Height: 24})
	r.send(changed{})
	return r
}

func hold(id string) api.Operation {
	return api.Operation{ID: id, State: "held", Command: "rm " + id, Reason: "it deletes 1 file", Summary: api.Summary{Deleted: 1}}
}

func (r *rig) list(tab) ([]api.Operation, error) { return slices.Clone(r.held), nil }
func (r *rig) details(api.Operation) details     { return r.detail }

func (r *rig) settle(call, id string) (api.Reply, error) {
	if r.calls = append(r.calls, call); r.refusal != nil {
		return api.Reply{}, r.refusal
	}
	r.held = slices.DeleteFunc(r.held, func(op api.Operation) bool { return op.ID == id })
	return api.Reply{Operations: []api.Operation{hold(id)}}, nil
}

func (r *rig) approve(a approval) (api.Reply, error) {
	return r.settle(fmt.Sprint("approve ", a.id, " ", a.always, " ", a.merge), a.id)
}

func (r *rig) approveOnTerminal(a approval) tea.ExecCommand {
	r.calls = append(r.calls, "terminal "+a.id)
	return &verb{}
}

func (r *rig) reject(id, reason string) (api.Reply, error) {
	return r.settle("reject "+id+" "+reason, id)
}

func (r *rig) rollBack(id string, dryRun bool) (api.Reply, error) {
	r.calls = append(r.calls, fmt.Sprint("rollback ", id, " ", dryRun))
	return api.Reply{RolledBack: &api.RolledBack{Result: api.RollbackDone}}, nil
}

func (r *rig) send(msg tea.Msg) {
	if batch, is := msg.(tea.BatchMsg); is {
		for _, cmd := range batch {
			r.send(cmd())
		}
	} else if _, cmd := r.Update(msg); cmd != nil {
		r.send(cmd())
	}
}

func (r *rig) fireTimers() {
	timers := r.timers
	r.timers = nil
	for _, msg := range timers {
		r.send(msg)
	}
}

// keys presses each key after a pause.
func (r *rig) keys(pause time.Duration, keys string) {
	for _, key := range keys {
		r.clock = r.clock.Add(pause)
		msg := tea.KeyPressMsg{Code: key}
		if unicode.IsGraphic(key) {
			msg.Text = string(key)
		}
		if r.send(msg); pause >= burstGap {
			r.fireTimers()
		}
	}
	r.fireTimers()
}

func (r *rig) become(held ...api.Operation) {
	r.held = held
	r.send(changed{})
}

func (r *rig) screen() string { return ansi.Strip(r.View().Content) }

func TestKeysActOnWhatTheUserHasSeen(t *testing.T) {
	const slow, fast = time.Second, 50 * time.Millisecond
	for name, c := range map[string]struct {
		do   func(*rig)
		want string
	}{
		"approve":          {func(r *rig) { r.keys(slow, "a") }, "approve one 0s false"},
		"for a while":      {func(r *rig) { r.keys(slow, "jw") }, "approve two 8h0m0s false"},
		"merge":            {func(r *rig) { r.keys(slow, "m") }, "approve one 0s true"},
		"reject":           {func(r *rig) { r.keys(slow, "ra quit!\x7f\r") }, "reject one a quit"},
		"cancel a reason":  {func(r *rig) { r.keys(slow, "rno\x1b") }, ""},
		"roll back":        {func(r *rig) { r.keys(slow, "u\tapu") }, "rollback one true|rollback one false"},
		"just arrived":     {func(r *rig) { r.keys(fast, "a") }, ""},
		"behind the help":  {func(r *rig) { r.keys(slow, "?a") }, ""},
		"in a tiny window": {func(r *rig) { r.send(tea.WindowSizeMsg{Width: 9, Height: 2}); r.keys(slow, "a") }, ""},
		"held down":        {func(r *rig) { r.keys(slow, "a"); r.keys(fast, strings.Repeat("a", 100)) }, "approve one 0s false"},
		"pasted":           {func(r *rig) { r.keys(slow, "g"); r.send(tea.PasteMsg{Content: "a"}); r.fireTimers() }, ""},
		"pasted unmarked":  {func(r *rig) { r.keys(slow, "g"); r.clock = r.clock.Add(slow); r.keys(0, "a\rrm x\rga") }, ""},
		"a pasted reason":  {func(r *rig) { r.keys(slow, "r"); r.send(tea.PasteMsg{Content: "no\r\x1bway"}); r.keys(slow, "\r") }, "reject one no way"},
		"answered elsewhere": {func(r *rig) {
			r.keys(slow, "g")
			r.become(hold("two"))
			r.keys(fast, "a")
		}, ""},
		"another arrives above": {func(r *rig) {
			r.keys(slow, "g")
			r.become(hold("new"), hold("one"))
			r.keys(fast, "a")
		}, "approve one 0s false"},
		"gone while the reason is typed": {func(r *rig) {
			r.keys(slow, "r")
			r.become(hold("two"))
			r.keys(slow, "a\r")
		}, "reject one a"},
		"needs the terminal": {func(r *rig) {
			r.refusal = &api.Failure{Kind: api.Denied, NeedsTerminal: true}
			r.keys(slow, "a")
		}, "approve one 0s false|terminal one"},
	} {
		r := newRig(hold("one"), hold("two"))
		if c.do(r); strings.Join(r.calls, "|") != c.want {
			t.Errorf("%s: the calls are %q, want %q", name, r.calls, c.want)
		}
	}
}

func TestScreenExplains(t *testing.T) {
	r := newRig(api.Operation{ID: "one", State: "held", Command: "git push -f", Reason: "it cannot be undone"})
	shows := func(text string) {
		t.Helper()
		if !strings.Contains(r.screen(), text) {
			t.Errorf("%q is not in\n%s", text, r.screen())
		}
	}
	shows("It has not run")
	r.become(api.Operation{ID: "one", State: "held", Kind: "access"})
	shows("The connection was blocked")
	r.become(api.Operation{ID: "one", State: "held", Sudo: &api.Sudo{}})
	shows("The key a shows it again")
	r.refusal = api.Fail(api.Held, "one stays held")
	r.keys(time.Second, "a")
	shows("one stays held")
	r.keys(time.Second, "g")
	r.send(disconnected{client.ErrNotRunning})
	shows("The daemon is not running")
	r.detail = details{patch: strings.Repeat("+x\n", 50_000) + "+last\n", cut: true}
	r.become(hold("two"))
	shows("Only the start is shown")
	r.keys(time.Second, "G")
	shows("+last")
}

func TestAnyTextStaysTextAndFits(t *testing.T) {
	own := regexp.MustCompile("\x1b\\[(|[127]|3[1236])m")
	pieces := rapid.SampledFrom([]string{"\x1b[2J", "\x1b]52;c;eA==\a", "\x1b[8m", "\u009b", "\u202e", "\xff", "\r", "\n", "\t", " ", "漢字", "👩‍💻", "e\u0301", "+", strings.Repeat("long", 60)})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 12), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		s := text.Draw(t, "text")
		op := api.Operation{ID: "one", State: "held", Command: s, Request: s, Intent: s, Reason: s, Workspace: s, Summary: api.Summary{Added: 1}}
		r := newRig()
		r.detail, r.refusal = details{before: []api.Operation{op}, patch: s}, api.Fail(api.Held, "%s", s)
		r.become(op)
		width, height := rapid.IntRange(1, 130).Draw(t, "width"), rapid.IntRange(1, 50).Draw(t, "height")
		r.send(tea.WindowSizeMsg{Width: width, Height: height})
		r.keys(time.Second, rapid.StringOfN(rapid.RuneFrom([]rune("ar G?\t")), 0, 3, -1).Draw(t, "keys"))
		r.send(tea.PasteMsg{Content: s})
		rows := strings.Split(own.ReplaceAllString(r.View().Content, ""), "\n")
		if !r.tooSmall() && len(rows) != height {
			t.Fatalf("%d rows for a height of %d", len(rows), height)
		}
		for _, row := range rows {
			if ansi.StringWidth(row) > width || strings.ContainsFunc(row, func(c rune) bool { return !unicode.IsGraphic(c) }) {
				t.Fatalf("the row %q is too wide, or is not text", row)
			}
		}
	})
}
