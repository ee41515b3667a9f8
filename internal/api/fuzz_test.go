package api

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"clawrun/internal/base/ipc"
	"clawrun/sandbox/command"
)

const largest = 4 << 10

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect returns a connection, and its other end as plain bytes.
func connect[M any](t testing.TB) (*ipc.Conn[M, M], *os.File) {
	t.Helper()
	ends, err := ipc.Pair()
	must(t, err)
	conn, peer := ipc.NewConn[M, M](ends[0]), os.NewFile(uintptr(ends[1]), "peer")
	t.Cleanup(func() { conn.Close(); _ = peer.Close() })
	return conn, peer
}

func send[M any](t testing.TB, message M) []byte {
	t.Helper()
	conn, peer := connect[M](t)
	go func() {
		defer conn.Close()
		if err := conn.Send(message); err != nil {
			t.Errorf("cannot send %+v: %v", message, err)
		}
	}()
	stream, err := io.ReadAll(peer)
	must(t, err)
	return stream
}

func receive[M any](t testing.TB, stream []byte, limit int) (M, error) {
	t.Helper()
	conn, peer := connect[M](t)
	conn.Largest = uint32(limit)
	go func() {
		_, _ = peer.Write(stream) // the receiver may refuse the rest
		_ = peer.Close()
	}()
	message, _, err := conn.Receive()
	return message, err
}

func fuzzMessages[M any](f *testing.F, seeds ...M) {
	f.Helper()
	for _, seed := range seeds {
		stream := send(f, seed)
		if got, err := receive[M](f, stream, largest); err != nil || !reflect.DeepEqual(got, seed) {
			f.Fatalf("sent %+v, and received %+v, %v", seed, got, err)
		}
		f.Add(stream)
		f.Add(stream[:len(stream)-1])
		f.Add(append(binary.LittleEndian.AppendUint32(nil, largest+1), stream[4:]...))
		f.Add(bytes.Replace(stream, stream[4:5], []byte{0x9b}, 1)) // an array of absurd length
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		message, err := receive[M](t, stream, largest)
		size := 0
		if len(stream) >= 4 {
			size = int(binary.LittleEndian.Uint32(stream))
		}
		switch {
		case size > largest && (err == nil || !strings.Contains(err.Error(), "too large")):
			t.Fatalf("a length of %d gives %v", size, err)
		case err == nil && len(stream) < 4+size:
			t.Fatalf("a frame that was cut short gives %+v", message)
		case err == nil:
			sent := send(t, message)
			again, err := receive[M](t, sent, len(sent))
			// Compared as bytes, since nil and empty are one on the wire.
			if err != nil || !bytes.Equal(send(t, again), sent) {
				t.Fatalf("sent %q, and received %+v, %v", sent, again, err)
			}
		}
	})
}

var moment = time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)

func FuzzRequest(f *testing.F) {
	fuzzMessages(f,
		Request{Version: Version, Run: &Run{ID: "7f3a", Command: command.Spec{Argv: []string{"ls", "\xff"}, Umask: 0o22}, Timeout: time.Second}},
		Request{Log: &Log{Limit: -1, Since: moment}},
		Request{Rollback: &Rollback{Select: ByID, Args: []string{"7f"}, Only: []Path{{Written: "a"}}}},
		Request{Collect: &Collect{MaxSize: new(int64(0))}, Allow: []Grant{{Kind: GrantPort, Value: "5432"}}},
	)
}

func FuzzReply(f *testing.F) {
	fuzzMessages(f,
		Reply{Hello: Version, Output: []byte{0, 0xff}},
		Reply{Notes: []string{"note"}}.Last(&Failure{Kind: Conflicts, Conflicts: []Conflict{{Path: "a", Later: true, InUse: true}}}),
		Reply{Ran: &Ran{Operation: Operation{ExitCode: new(0), Started: moment, Places: []string{"/"}, Changes: []Change{}}}},
		Reply{Jobs: []Job{{Ports: []uint16{80}}}, Stats: []FileStat{{Change: Change{Path: "a", Change: "added"}, Insertions: 1}}},
	)
}

func FuzzBrokerRequest(f *testing.F) {
	fuzzMessages(f,
		BrokerRequest{Op: "7f3a", Jobs: true},
		BrokerRequest{BrokeredCall: &BrokeredCall{Kind: GrantSSH, Host: Host{User: "git", Name: "example.com"}, Payload: []byte("commit")}},
		BrokerRequest{History: &Request{Diff: &Diff{Ref: Ref{Prefix: "7f"}, Stat: true}}},
	)
}
