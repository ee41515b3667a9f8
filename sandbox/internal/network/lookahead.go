package network

import (
	"bufio"
	"bytes"
	"net/http"
	"os"
	"regexp"
	"slices"
	"time"

	"clawrun/internal/base/panics"
)

const (
	tlsHandshake = 0x16
	// greetingPatience is how long a client may take over its TLS greeting.
	greetingPatience = 30 * time.Second
)

// lookahead is a stream whose next bytes can be looked at before they are read.
type lookahead struct {
	stream
	unread []byte
	err    error // A socket reports a reset only once.
}

func (l *lookahead) Read(buffer []byte) (int, error) {
	if len(l.unread) > 0 {
		size := copy(buffer, l.unread)
		l.unread = l.unread[size:]
		return size, nil
	} else if l.err != nil {
		return 0, l.err
	}
	return l.stream.Read(buffer)
}

// more waits for further bytes, and reports whether any came.
func (l *lookahead) more() bool {
	if l.err != nil {
		return false
	}
	l.unread = slices.Grow(l.unread, 4<<10)
	size, err := l.stream.Read(l.unread[len(l.unread):cap(l.unread)])
	if l.unread = l.unread[:len(l.unread)+size]; !os.IsTimeout(err) {
		l.err = err
	}
	return size > 0
}

// peek returns the bytes that have come, and waits only if there are none.
func (l *lookahead) peek() []byte {
	if len(l.unread) == 0 {
		l.more()
	}
	return l.unread
}

// speaksFirst waits until either side sends or closes, and reports whether the command alone has sent.
func speaksFirst(command, server *lookahead) bool {
	done := make(chan struct{})
	panics.Go(func() {
		defer close(done)
		server.peek()
		_ = command.SetReadDeadline(time.Now())
	})
	command.peek()
	_ = server.SetReadDeadline(time.Now())
	<-done
	_, _ = command.SetReadDeadline(time.Time{}), server.SetReadDeadline(time.Time{})
	return len(command.unread) > 0 && len(server.unread) == 0
}

func isGreeting(first []byte) bool {
	const majorVersion = 3
	return len(first) > 0 && first[0] == tlsHandshake && (len(first) == 1 || first[1] == majorVersion)
}

// greeting returns the TLS greeting that comes next, or nil, and the server name in it.
func (l *lookahead) greeting() (name string, greeting []byte) {
	if !isGreeting(l.peek()) {
		return "", nil
	}
	_ = l.SetReadDeadline(time.Now().Add(greetingPatience))
	name, greeting = readServerName(l)
	_ = l.SetReadDeadline(time.Time{})
	l.unread = slices.Concat(greeting, l.unread)
	return name, greeting
}

var (
	requestToProxy  = regexp.MustCompile(`^CONNECT \S+:\d+ HTTP/1|^[A-Z]+ (?i:https?)://`)
	requestToServer = regexp.MustCompile(`^[A-Z]+ [/*]`)
	endOfHead       = regexp.MustCompile(`\n\r?\n`)
)

// request returns the request to a proxy that comes next, or nil, and the bytes of its head. With toServer, any HTTP request counts.
// It waits for the rest of a head only once the start is unmistakable, so that no other protocol is held up.
func (l *lookahead) request(toServer bool) (*http.Request, []byte) {
	const largestHead = 256 << 10
	if first := l.peek(); !requestToProxy.Match(first) && (!toServer || !requestToServer.Match(first)) {
		return nil, nil
	}
	for {
		if end := endOfHead.FindIndex(l.unread); end != nil {
			head := slices.Clone(l.unread[:end[1]])
			request, _ := http.ReadRequest(bufio.NewReader(bytes.NewReader(head))) // What is not HTTP is the server's to refuse.
			return request, head
		}
		line, _, whole := bytes.Cut(l.unread, []byte("\n"))
		if whole && !bytes.Contains(line, []byte(" HTTP/1")) || len(l.unread) > largestHead || !l.more() {
			return nil, nil
		}
	}
}
