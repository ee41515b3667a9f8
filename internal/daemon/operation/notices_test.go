package operation

import (
	"slices"
	"strconv"
	"testing"

	"clawrun/internal/api"
)

func TestANoticeGoesToWhoeverCanStillReadIt(t *testing.T) {
	var sent []string
	var box mailbox
	n := &notices{notify: func(lines []string, _ *api.Operation) { sent = append(sent, lines...) }, leave: func(line string) { box.leave("/w", line) }}
	n.tellOnce("running")
	n.tellOnce("running")
	n.finish([]string{"ended"})
	n.tell("finishing")
	n.detach()
	n.tell("detached")
	if !slices.Equal(sent, []string{"running"}) || !slices.Equal(n.final(), []string{"ended", "finishing"}) {
		t.Errorf("the client got %q, and then %q", sent, n.final())
	}
	if other, first, second := box.take("/other"), box.take("/w"), box.take("/w"); other != nil || !slices.Equal(first, []string{"detached"}) || second != nil {
		t.Errorf("the mailbox gave %q to another workspace, and %q and then %q to this one", other, first, second)
	}
}

func TestTheMailboxKeepsTheLatestLines(t *testing.T) {
	var box mailbox
	for i := range 25 {
		box.leave("/w", strconv.Itoa(i))
	}
	if lines := box.take("/w"); len(lines) != 10 || lines[0] != "15" || lines[9] != "24" {
		t.Errorf("it kept %q", lines)
	}
}
