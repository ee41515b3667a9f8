package e2e

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/godbus/dbus/v5"
)

const notifications, notificationsPath = "org.freedesktop.Notifications", "/org/freedesktop/Notifications"

// noticeServer is a notification server that writes what it is asked to a file.
type noticeServer struct {
	conn         *dbus.Conn
	log          *os.File
	capabilities []string
	last         atomic.Uint32
}

func (s *noticeServer) GetCapabilities() ([]string, *dbus.Error) { return s.capabilities, nil }

func (s *noticeServer) Notify(_ string, number uint32, _, title, body string, actions []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
	if number == 0 {
		number = s.last.Add(1)
	}
	fmt.Fprintf(s.log, "notice %d %v %s: %q\n", number, actions, title, body)
	return number, nil
}

func (s *noticeServer) CloseNotification(number uint32) *dbus.Error {
	fmt.Fprintf(s.log, "closed %d\n", number)
	return nil
}

// Click does what a desktop does at a click on a button.
func (s *noticeServer) Click(number uint32, key string) *dbus.Error {
	err := errors.Join(s.conn.Emit(notificationsPath, notifications+".ActionInvoked", number, key),
		s.conn.Emit(notificationsPath, notifications+".NotificationClosed", number, uint32(2)))
	if err != nil {
		return dbus.MakeFailedError(err)
	}
	return nil
}

// playDesktop takes `serve LOG CAPABILITY...`, `click NUMBER KEY`, or `stray NUMBER KEY`, which sends the click's signal from
// a connection that is not the server. It uses only the bus in the script's own directory.
func playDesktop(args []string) error {
	conn, err := dbus.Connect("unix:path=" + os.Getenv("WORK") + "/bus")
	if err != nil {
		return err
	}
	if args[0] == "serve" {
		server := &noticeServer{conn: conn, capabilities: args[2:]}
		if server.log, err = os.Create(args[1]); err != nil {
			return err
		}
		if err := conn.Export(server, notificationsPath, notifications); err != nil {
			return err
		}
		if _, err := conn.RequestName(notifications, dbus.NameFlagAllowReplacement|dbus.NameFlagReplaceExisting); err != nil {
			return err
		}
		fmt.Fprintln(server.log, "ready")
		<-conn.Context().Done()
		return nil
	}
	number, err := strconv.ParseUint(args[1], 10, 32)
	if err != nil {
		return err
	}
	if args[0] == "click" {
		return conn.Object(notifications, notificationsPath).Call(notifications+".Click", 0, uint32(number), args[2]).Err
	}
	var names []string
	if err := conn.BusObject().Call("org.freedesktop.DBus.ListNames", 0).Store(&names); err != nil {
		return err
	}
	for _, name := range names {
		if body := []any{uint32(number), args[2]}; name[0] == ':' {
			conn.Send(&dbus.Message{Type: dbus.TypeSignal, Body: body, Headers: map[dbus.HeaderField]dbus.Variant{
				dbus.FieldPath: dbus.MakeVariant(dbus.ObjectPath(notificationsPath)), dbus.FieldInterface: dbus.MakeVariant(notifications),
				dbus.FieldMember: dbus.MakeVariant("ActionInvoked"), dbus.FieldDestination: dbus.MakeVariant(name), dbus.FieldSignature: dbus.MakeVariant(dbus.SignatureOf(body...)),
			}}, nil)
		}
	}
	return conn.BusObject().Call("org.freedesktop.DBus.GetId", 0).Err // The bus has passed the signals on once it answers.
}
