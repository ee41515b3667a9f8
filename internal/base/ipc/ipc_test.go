package ipc

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pair(t *testing.T) (near, far *Conn[string, string]) {
	t.Helper()
	fds, err := Pair()
	check(t, err)
	near, far = NewConn[string, string](fds[0]), NewConn[string, string](fds[1])
	t.Cleanup(near.Close)
	t.Cleanup(far.Close)
	return near, far
}

func TestALargeMessageArrivesWithItsDescriptorOnce(t *testing.T) {
	near, far := pair(t)
	file, err := os.Create(t.TempDir() + "/file")
	check(t, err)
	text, sent := strings.Repeat("not UTF-8: \xff", 100_000), make(chan error, 1)
	go func() { sent <- errors.Join(near.Send(text, int(file.Fd())), near.Send("next"), file.Close()) }()
	got, fds, err := far.Receive()
	if err != nil || got != text || len(fds) != 1 {
		t.Fatalf("got %d bytes and %v: %v", len(got), fds, err)
	}
	defer CloseAll(fds)
	_, err = unix.Write(fds[0], []byte("x"))
	if written, _ := os.ReadFile(file.Name()); string(written) != "x" {
		t.Errorf("the descriptor is not the file's: %v", err)
	}
	if got, fds, err := far.Receive(); got != "next" || len(fds) != 0 {
		t.Errorf("then got %q and %v: %v", got, fds, err)
	}
	check(t, <-sent)
	near.Close()
	if _, _, err := far.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("after a close, got %v", err)
	}
}

func TestBadFramesAreErrors(t *testing.T) {
	large, err := Encode(strings.Repeat("x", 100))
	check(t, err)
	for name, frame := range map[string]Frame[string]{"too large": large, "half a header": {1, 0}, "half a body": {9, 0, 0, 0, 1}, "another type": {1, 0, 0, 0, 1}} {
		near, far := pair(t)
		far.Largest = 50
		check(t, near.SendFrame(frame))
		near.Close()
		if got, _, err := far.Receive(); err == nil {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestASocketMayHaveALongPathAndALeftover(t *testing.T) {
	dir := t.TempDir() + "/" + strings.Repeat("x", 150)
	check(t, os.Mkdir(dir, 0o700))
	for range 2 {
		listener, err := Listen(dir + "/socket")
		check(t, err)
		dialed, err := Dial(dir + "/socket")
		check(t, err)
		accepted, err := listener.Accept()
		check(t, err)
		conn := NewConn[string, string](accepted)
		if peer, err := conn.Peer(); err != nil || int(peer.Pid) != os.Getpid() {
			t.Errorf("the peer is %v: %v", peer, err)
		}
		conn.Close()
		CloseAll([]int{dialed})
		listener.Close()
	}
}
