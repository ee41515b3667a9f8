package chat

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"clawrun/internal/config/session"
)

func TestAnswers(t *testing.T) {
	for message, want := range map[string]string{
		"approve 2c6d": "true [2c6d] ", "\ufeff Approve 2C6D.\r\n": "true [2c6d] ", "yes, approve `2c6d` and 7f3a please": "true [2c6d 7f3a] ",
		"clawrun approve 2c6d00112233": "true [2c6d00112233] ", "批准2c6d": "true [2c6d] ", "好的，同意 2c6d、7f3a 吧。": "true [2c6d 7f3a] ",
		"yes": "true [] ", "Yes, please!": "true [] ", "ok, go ahead": "true [] ", "好的。": "true [] ", "可以": "true [] ",
		"reject 2c6d": "false [2c6d] ", "Reject 2c6d because I need It": "false [2c6d] I need It", "deny 2c6d: wrong branch": "false [2c6d] wrong branch",
		"拒绝 2c6d，因为还要用": "false [2c6d] 还要用", "不批准 2c6d": "false [2c6d] ", "no": "false [] ", "No, thanks.": "false [] ", "不可以": "false [] ", "不同意": "false [] ",
		"no, because it is mine": "false [] it is mine",
	} {
		if got, is := Parse(message); !is || fmt.Sprint(got.Approves, got.IDs)+" "+got.Reason != want {
			t.Errorf("%q: %+v, %v", message, got, is)
		}
	}
}

func TestOtherMessagesAreNoAnswers(t *testing.T) {
	for _, message := range []string{
		"", "please", "don't approve 2c6d", "do not approve 2c6d", "no, approve 2c6d", "approve 2c6d?", "should I approve 2c6d", `"approve 2c6d"`, "`approve 2c6d`", "> yes",
		"approve 2c6d if the tests pass", "approve 2c6d\nand delete the rest", "approve 2c6", "approve the pull request", "yes?", "yes, but keep the notes", "yes no",
		"yesterday", "not ok", "no problem", "continue", "不要批准 2c6d", "别批准 2c6d", "批准 2c6d 吗", "批准 2c6d？", "“批准 2c6d”", "可以吗", "好不好", "是不是", "不错",
	} {
		if got, is := Parse(message); is {
			t.Errorf("%q: %+v", message, got)
		}
	}
}

func TestAnotherWordSpoilsAnApproval(t *testing.T) {
	random, spoilers := rand.New(rand.NewPCG(1, 2)), strings.Fields(`not never don't ? ？ " unless later 不 别 吗 如果`)
	approvals := []string{"approve 2c6d", "yes please", "ok, approve 2c6d and 7f3a", "批准 2c6d", "好的"}
	for range 1000 {
		words := strings.Fields(approvals[random.IntN(len(approvals))])
		at := random.IntN(len(words) + 1)
		message := strings.Join(words[:at], " ") + " " + spoilers[random.IntN(len(spoilers))] + " " + strings.Join(words[at:], " ")
		if got, _ := Parse(message); got.Approves {
			t.Fatalf("%q approves", message)
		}
	}
}

func TestAReasonAsksForNothing(t *testing.T) {
	const message = "reject 2c6d because: delete notes"
	if got := Words(message, message, "!!overridetidy up"); got != "tidy up" {
		t.Errorf("the words are %q", got)
	}
}

func TestChoose(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	for name, c := range map[string]struct {
		message, want string
		change        func(*Situation)
	}{
		"bare":            {"yes", "[2c6d01] <nil>", func(*Situation) {}},
		"not told":        {"yes", "[] <nil>", func(s *Situation) { s.Told = nil }},
		"two wait":        {"yes", "[] 2 holds wait", func(s *Situation) { s.Runs = append(s.Runs, "other") }},
		"a connection":    {"yes", "[] <nil>", func(s *Situation) { s.Held[0].Connection = true }},
		"typed early":     {"yes", "[] it was typed before", func(s *Situation) { s.Typed = at(9) }},
		"went on":         {"no", "[] it may answer another", func(s *Situation) { s.WentOn = true }},
		"second message":  {"yes", "[] it may answer another", func(s *Situation) { s.Previous = at(15) }},
		"named":           {"approve 2c6d02 2c6d01 2c6d02", "[2c6d02 2c6d01] <nil>", func(s *Situation) { s.Told = nil }},
		"named early":     {"approve 2c6d01", "[] it was typed before", func(s *Situation) { s.Typed = at(9) }},
		"ambiguous":       {"approve 2c6d", "[] several holds", func(*Situation) {}},
		"one is not held": {"approve 2c6d01 ffff", "[] nothing in this workspace", func(*Situation) {}},
	} {
		s := Situation{
			Held: []Hold{{ID: "2c6d01", Run: "last", Since: at(10)}, {ID: "2c6d02", Run: "other", Since: at(10)}},
			Runs: []string{"last"}, Told: []string{"2c6d01"}, ToldAt: at(11), Typed: at(20), Previous: at(5),
		}
		c.change(&s)
		answer, _ := Parse(c.message)
		if got := fmt.Sprintln(s.Choose(answer)); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestAddress(t *testing.T) {
	const line = "held it; stop and ask the user; run `clawrun approve 2c6d00112233`"
	if got := Address(line, session.AskNobody); strings.Contains(got, "ask the user") || !strings.Contains(got, "nobody can answer") {
		t.Error(got)
	}
	if got := Address(line, session.AskMessage); !strings.HasSuffix(got, `reply "approve 2c6d" or "reject 2c6d"`) {
		t.Error(got)
	}
	if Address(line, "") != line || Address("no hold", session.AskNobody) != "no hold" {
		t.Error("another line was changed")
	}
}
