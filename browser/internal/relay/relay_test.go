package relay

import (
	"errors"
	"io"
	"net"
	"testing"

	"clawrun/browser/call"
)

func TestAPortIsRelayedUntilItIsClosed(t *testing.T) {
	listener, err := Listen(0)
	if err != nil {
		t.Fatal(err)
	}
	port, ended := uint16(listener.Addr().(*net.TCPAddr).Port), make(chan struct{})
	go func() {
		defer close(ended)
		Serve(listener, func(io.Reader) (net.Conn, error) {
			far, echo := net.Pipe()
			go func() { _, _ = io.CopyN(echo, echo, 5); _ = echo.Close() }()
			return far, nil
		})
	}()
	defer func() { _ = listener.Close(); <-ended }()
	if _, err := Listen(port); !errors.As(err, new(*call.PortError)) {
		t.Errorf("taking the port again gives %v", err)
	}
	conn, err := net.Dial("tcp", Address(port))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, "hello")
	if answer, err := io.ReadAll(conn); string(answer) != "hello" || err != nil {
		t.Errorf("the answer is %q, %v", answer, err)
	}
}
