package desktop

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"

	"clawrun/internal/base/display"
)

const (
	service = "org.freedesktop.Notifications"
	object  = "/org/freedesktop/Notifications"
	theBus  = "org.freedesktop.DBus"
	// patience is how long the bus, or the notification server, may take to answer.
	patience = 5 * time.Second
)

// button is the key of a notice's action, and also its label.
type button string

const (
	approve button = "Approve"
	reject  button = "Reject"
	show    button = "Show"
)

// handle names a notice on the screen. Its number means something only to the connection that gave it out.
type handle struct {
	server string
	number uint32
}

// bus is a connection to the user's notification server.
type bus struct {
	conn    *dbus.Conn
	signals chan *dbus.Signal
}

func connect(address string) (*bus, error) {
	// A bus that accepts and then says nothing must not keep the queue's lock.
	ctx, cancel := context.WithCancel(context.Background())
	defer time.AfterFunc(patience, cancel).Stop()
	conn, err := dbus.Connect(address, dbus.WithContext(ctx), dbus.WithSignalHandler(dbus.NewSequentialSignalHandler()))
	if err != nil {
		return nil, err
	}
	b := &bus{conn, make(chan *dbus.Signal, 16)}
	conn.Signal(b.signals)
	if err = conn.AddMatchSignal(dbus.WithMatchSender(service), dbus.WithMatchInterface(service)); err == nil {
		err = conn.AddMatchSignal(dbus.WithMatchSender(theBus), dbus.WithMatchMember("NameOwnerChanged"), dbus.WithMatchArg(0, service))
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return b, nil
}

func call(target dbus.BusObject, method string, args ...any) *dbus.Call {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return target.CallWithContext(ctx, method, 0, args...)
}

// post shows a notice, in the place of an earlier one if that is given.
func (b *bus) post(replaces handle, title string, lines []string, buttons ...button) (posted handle, err error) {
	var capabilities, actions []string
	// This call starts the server if need be. The notice then goes to its unique name, which no other program can take.
	if err := call(b.conn.Object(service, object), service+".GetCapabilities").Store(&capabilities); err != nil {
		return posted, err
	}
	if err := call(b.conn.BusObject(), theBus+".GetNameOwner", service).Store(&posted.server); err != nil {
		return posted, err
	}
	if slices.Contains(capabilities, "actions") {
		for _, key := range buttons {
			actions = append(actions, string(key), string(key))
		}
	}
	if replaces.server != posted.server {
		replaces.number = 0
	}
	const neverExpires = int32(0)
	err = call(b.conn.Object(posted.server, object), service+".Notify", "clawrun", replaces.number, "dialog-question", title,
		body(lines, slices.Contains(capabilities, "body-markup")), actions, map[string]dbus.Variant{}, neverExpires).Store(&posted.number)
	if err != nil {
		return handle{}, err
	}
	return posted, nil
}

// body joins lines so that the server shows each as one line of text, whatever it holds.
func body(lines []string, markup bool) string {
	const longest = 400
	shown := make([]string, len(lines))
	for i, line := range lines {
		if shown[i] = display.Harmless(line); len([]rune(shown[i])) > longest {
			shown[i] = string([]rune(shown[i])[:longest]) + "… (cut short)"
		}
	}
	text := strings.Join(shown, "\n")
	if markup {
		return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
	}
	return text
}

func (b *bus) close(notice handle) {
	if notice != (handle{}) {
		call(b.conn.Object(notice.server, object), service+".CloseNotification", notice.number) // This fails if it has gone already.
	}
}

// event says what a signal means for a notice. Any program on the bus can send one, but the bus itself fills in the sender.
func (h handle) event(signal *dbus.Signal) (clicked button, gone bool) {
	if h == (handle{}) || len(signal.Body) < 2 {
		return "", false
	}
	if signal.Sender == theBus && signal.Name == theBus+".NameOwnerChanged" {
		return "", signal.Body[1] == h.server
	}
	if signal.Sender != h.server || signal.Path != object || signal.Body[0] != h.number {
		return "", false
	}
	if key, is := signal.Body[1].(string); is && signal.Name == service+".ActionInvoked" {
		return button(key), false
	}
	return "", signal.Name == service+".NotificationClosed"
}
