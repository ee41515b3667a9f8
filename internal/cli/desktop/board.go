package desktop

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/godbus/dbus/v5"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

// mostShown is how many holds have a notice of their own at one time. One more notice counts the rest.
const mostShown = 3

// card is a hold that the user is to be told of.
type card struct {
	client.QueuedNotice
	op api.Operation
	// shown is zero until the card is on the screen.
	shown handle
	// refusal is why the last click on a button was refused, and details is the summary of its changes.
	refusal, details []string
	// needsVerb means that no button can approve it.
	needsVerb bool
}

// board is the notices of all holds, oldest first.
type board struct {
	bus    *bus
	daemon client.Client
	cards  []*card
	// rest is the notice that counts the cards past mostShown.
	rest      handle
	restCount int
}

// update adds new notices, and closes those whose operations are settled.
func (b *board) update(arrived []client.QueuedNotice) {
	for _, notice := range arrived {
		if !slices.ContainsFunc(b.cards, func(c *card) bool { return c.ID == notice.ID }) {
			b.cards = append(b.cards, &card{QueuedNotice: notice})
		}
	}
	b.dropSettled()
	slices.SortStableFunc(b.cards, func(x, y *card) int {
		return cmp.Or(cmp.Compare(x.rank(), y.rank()), x.op.Started.Compare(y.op.Started))
	})
	var failed []client.QueuedNotice
	for i := 0; i < min(len(b.cards), mostShown); {
		if c := b.cards[i]; c.shown != (handle{}) || failed == nil && b.post(c) == nil {
			i++
		} else {
			failed, b.cards = append(failed, c.QueuedNotice), slices.Delete(b.cards, i, i+1)
		}
	}
	announcePlainly(failed)
	b.countRest()
}

// dropSettled closes the notices that can no longer be answered, which is all of them if the daemon is of another release.
func (b *board) dropSettled() {
	held, err := b.daemon.AskIfRunning(api.Request{Log: &api.Log{Held: true, Limit: -1}}, nil)
	// Nothing is settled without a daemon, and a click starts one.
	if _, missing := os.Stat(b.daemon.Home.Store()); errors.Is(err, client.ErrNotRunning) && missing == nil {
		return
	}
	b.cards = slices.DeleteFunc(b.cards, func(c *card) bool {
		at := slices.IndexFunc(held.Operations, func(op api.Operation) bool { return op.ID == c.ID })
		if at < 0 {
			b.bus.close(c.shown)
			return true
		}
		c.op = held.Operations[at]
		return false
	})
}

// rank keeps the cards that are on the screen ahead of the others.
func (c *card) rank() int {
	if c.shown == (handle{}) {
		return 1
	}
	return 0
}

func (b *board) post(c *card) (err error) {
	title, lines, buttons := "clawrun is waiting for you", []string{c.Text}, []button{approve, reject, show}
	if c.refusal != nil {
		title, lines = "clawrun still holds "+c.ID, slices.Clone(c.refusal)
	}
	if c.needsVerb {
		buttons = buttons[1:]
	}
	if c.op.Command != "" {
		lines = append(lines, "Command: "+c.op.Command)
	}
	if c.Workspace != "" {
		lines = append(lines, "In: "+display.InHome(c.Workspace, shell.Home()))
	}
	c.shown, err = b.bus.post(handle{}, title, append(lines, c.details...), buttons...)
	return err
}

func (b *board) countRest() {
	switch count := max(0, len(b.cards)-mostShown); count {
	case b.restCount:
	case 0:
		b.bus.close(b.rest)
		b.rest, b.restCount = handle{}, 0
	default:
		b.restCount = count
		// If this fails, those cards still get their turn.
		b.rest, _ = b.bus.post(b.rest, fmt.Sprintf("clawrun holds %d more", count), []string{"To see them all, run: clawrun inbox"}, show)
	}
}

// handle acts on a signal, if it is about one of the notices.
func (b *board) handle(signal *dbus.Signal) {
	if clicked, gone := b.rest.event(signal); gone || clicked == show {
		if clicked == show {
			openInbox(b.cards[0].QueuedNotice)
			b.bus.close(b.rest)
		}
		b.cards, b.rest, b.restCount = b.cards[:min(len(b.cards), mostShown)], handle{}, 0
	}
	b.cards = slices.DeleteFunc(b.cards, func(c *card) bool {
		clicked, gone := c.shown.event(signal)
		if clicked != "" {
			b.click(c, clicked)
		}
		return gone
	})
}

// click acts on a button. Most servers close a notice at a click, so one that is still needed is posted anew.
func (b *board) click(c *card, clicked button) {
	var err error
	switch ref := (api.Ref{Prefix: c.ID}); clicked {
	case approve:
		_, err = b.daemon.Ask(api.Request{Approve: &api.Approve{
			Ref: ref, Route: api.ByButton, Profiles: b.daemon.Home.Profiles(), Home: shell.Home(), SearchPath: c.SearchPath,
		}}, nil)
		c.needsVerb = err != nil
	case reject:
		_, err = b.daemon.Ask(api.Request{Reject: &api.Reject{Ref: ref, Route: api.ByButton}}, nil)
	case show:
		if !openInbox(c.QueuedNotice) {
			c.details = b.summarize(ref)
		}
	default:
		return
	}
	if err != nil {
		verb := map[button]string{approve: "approve", reject: "reject"}[clicked]
		c.refusal = []string{fmt.Sprintf("In a terminal, run: clawrun %s %s", verb, c.ID), err.Error()}
	}
	b.bus.close(c.shown)
	c.shown = handle{}
}

// summarize lists the first files that an operation changes, with their counts of lines.
func (b *board) summarize(ref api.Ref) []string {
	const most = 8
	reply, err := b.daemon.Ask(api.Request{Diff: &api.Diff{Ref: ref, Stat: true, Home: shell.Home()}}, nil)
	if err != nil {
		return []string{err.Error()}
	}
	lines := []string{fmt.Sprint("Changed files: ", len(reply.Stats))}
	for _, stat := range reply.Stats[:min(len(reply.Stats), most)] {
		size := fmt.Sprintf("+%d -%d", stat.Insertions, stat.Deletions)
		if stat.Binary {
			size = "binary"
		}
		lines = append(lines, fmt.Sprintf("%s %s (%s)", stat.Change.Change, shell.ChangeName(stat.Change), size))
	}
	if more := len(reply.Stats) - most; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
