package desktop

import (
	"html"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/godbus/dbus/v5"
	"pgregory.net/rapid"
)

func TestTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"<b>", "&amp;", "\n", "\x00", "\xff", strings.Repeat("&", 399)}))
		lines := []string{strings.Join(rapid.SliceOf(pieces).Draw(t, "line"), ""), "last"}
		plain, marked := body(lines, false), body(lines, true)
		if !utf8.ValidString(plain) || strings.Contains(plain, "\x00") || strings.Count(plain, "\n") != 1 {
			t.Fatalf("the body is %q", plain)
		}
		if strings.ContainsAny(marked, "<>") || html.UnescapeString(marked) != plain {
			t.Fatalf("%q does not show as %q", marked, plain)
		}
	})
}

func TestOnlyTheServersSignalForThatNoticeCounts(t *testing.T) {
	notice := handle{":1.5", 7}
	signal := func(sender, name string, body ...any) *dbus.Signal {
		return &dbus.Signal{Sender: sender, Path: object, Name: name, Body: body}
	}
	const click, closed, changed = service + ".ActionInvoked", service + ".NotificationClosed", theBus + ".NameOwnerChanged"
	for name, c := range map[string]struct {
		signal  *dbus.Signal
		clicked button
		gone    bool
	}{
		"a click":           {signal(":1.5", click, uint32(7), "Approve"), approve, false},
		"another sender":    {signal(":1.6", click, uint32(7), "Approve"), "", false},
		"another notice":    {signal(":1.5", click, uint32(8), "Approve"), "", false},
		"another signal":    {signal(":1.5", service+".ActivationToken", uint32(7), "Approve"), "", false},
		"other types":       {signal(":1.5", click, []string{"7"}, "Approve"), "", false},
		"no arguments":      {signal(":1.5", click), "", false},
		"a dismissal":       {signal(":1.5", closed, uint32(7), uint32(2)), "", true},
		"the server's end":  {signal(theBus, changed, service, ":1.5", ""), "", true},
		"a rumour of that":  {signal(":1.6", changed, service, ":1.5", ""), "", false},
		"the server's rise": {signal(theBus, changed, service, "", ":1.5"), "", false},
	} {
		if clicked, gone := notice.event(c.signal); clicked != c.clicked || gone != c.gone {
			t.Errorf("%s gives %q and %v", name, clicked, gone)
		}
	}
}
