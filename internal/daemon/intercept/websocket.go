package intercept

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

func upgradesToWebSocket(header http.Header) bool {
	return httpguts.HeaderValuesContainsToken(header["Connection"], "Upgrade") && strings.EqualFold(strings.Join(header["Upgrade"], ","), "websocket")
}

func asksForWebSocket(r *http.Request) bool {
	return r.Method == http.MethodGet && upgradesToWebSocket(r.Header)
}

// inspectUpgrade is inspect for a response that switches protocols.
func (c *call) inspectUpgrade(response *http.Response, mask *masker) error {
	conn, writable := response.Body.(io.ReadWriteCloser)
	if !writable || !asksForWebSocket(c.r) || !upgradesToWebSocket(response.Header) {
		return fmt.Errorf("%s switched protocols, and only a WebSocket that the client asked for can pass to a host with a key or a rule", c.name())
	}
	if mask != nil && response.Header["Sec-Websocket-Extensions"] != nil {
		return fmt.Errorf("%s chose a WebSocket extension that was not offered, so its messages cannot be checked. Turn it off in the server", c.name())
	}
	response.Status = "" // The server's own text would be sent on unmasked.
	mask.header(response.Header)
	if c.check != nil {
		handshake := *response
		handshake.Body = http.NoBody
		if err := c.check(&handshake); err != nil {
			return err
		}
	}
	if mask != nil {
		response.Body = &maskedSocket{ReadWriteCloser: conn, mask: mask, source: bufio.NewReader(conn)}
	}
	return nil
}

// These are parts of a frame's first two bytes, from RFC 6455.
const (
	finalBit     = 0x80
	reservedBits = 0x70
	controlBit   = 0x08
	opcodeBits   = 0x0f
	scrambledBit = 0x80
	length16     = 126
	length64     = 127
)

// maxFragment bounds the memory of a WebSocket. A longer frame is passed on in fragments, as the protocol allows.
const maxFragment = 1 << 20

var errFrame = errors.New("a WebSocket frame cannot be read")

// maskedSocket masks the messages that a WebSocket's server sends. What the client sends passes as it is.
type maskedSocket struct {
	io.ReadWriteCloser
	mask   *masker
	source *bufio.Reader
	// first is the first byte of the frame being read, and left is how much of its payload is unread.
	first byte
	left  uint64
	// held is the end of a fragment that may start a value. It moves to the message's next fragment.
	held         []byte
	payload, out []byte
	sent         int
}

func (s *maskedSocket) CloseWrite() error { return closeWrite(s.ReadWriteCloser) }

func (s *maskedSocket) Read(p []byte) (int, error) {
	if s.sent == len(s.out) {
		if err := s.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.out[s.sent:])
	s.sent += n
	return n, nil
}

// next puts the next frame for the client in out.
func (s *maskedSocket) next() error {
	if s.left == 0 {
		if err := s.readHeader(); err != nil {
			return err
		}
	}
	control := s.first&controlBit != 0
	s.payload = s.payload[:0]
	if !control {
		s.payload = append(s.payload, s.held...)
	}
	start, n := len(s.payload), int(min(s.left, maxFragment))
	s.payload = slices.Grow(s.payload, n)[:start+n]
	if _, err := io.ReadFull(s.source, s.payload[start:]); err != nil {
		return err
	}
	first := s.first
	if s.left -= uint64(n); s.left > 0 {
		first &^= finalBit
		s.first &^= opcodeBits
	}
	settled := s.mask.apply(s.payload, first&finalBit != 0)
	if !control {
		s.held = append(s.held[:0], s.payload[settled:]...)
	}
	s.out, s.sent = appendFrame(s.out[:0], first, s.payload[:settled]), 0
	return nil
}

func (s *maskedSocket) readHeader() error {
	var head [2]byte
	if _, err := io.ReadFull(s.source, head[:]); err != nil {
		return err
	}
	s.first, s.left = head[0], uint64(head[1])
	// A compressed or scrambled payload would hide a value.
	if head[0]&reservedBits != 0 || head[1]&scrambledBit != 0 {
		return errFrame
	}
	if head[0]&controlBit != 0 && (head[0]&finalBit == 0 || head[1] >= length16) {
		return errFrame
	}
	if head[1] < length16 {
		return nil
	}
	var length [8]byte
	field := length[:]
	if head[1] == length16 {
		field = length[6:]
	}
	_, err := io.ReadFull(s.source, field)
	s.left = binary.BigEndian.Uint64(length[:])
	return err
}

func appendFrame(out []byte, first byte, payload []byte) []byte {
	switch n := len(payload); {
	case n < length16:
		out = append(out, first, byte(n))
	case n <= math.MaxUint16:
		out = binary.BigEndian.AppendUint16(append(out, first, length16), uint16(n))
	default:
		out = binary.BigEndian.AppendUint64(append(out, first, length64), uint64(n))
	}
	return append(out, payload...)
}
