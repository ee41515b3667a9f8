package intercept

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/websocket"

	"clawrun/internal/format/exchange"
)

const switching = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "

func frame(first byte, payload string) string {
	return string(appendFrame(nil, first, []byte(payload)))
}

func TestWebSocket(t *testing.T) {
	l := newLab(t, http1, websocket.Handler(func(conn *websocket.Conn) {
		header := conn.Request().Header
		equal(t, header.Get("Authorization")+header.Get("Sec-Websocket-Extensions"), realKey)
		for text := ""; websocket.Message.Receive(conn, &text) == nil; {
			_ = websocket.Message.Send(conn, text+realKey+" sk-")
		}
	}).ServeHTTP)
	response := l.get(t, "Connection", "Upgrade", "Upgrade", "websocket", "Origin", l.url, "Authorization", standIn,
		"Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==", "Sec-WebSocket-Extensions", "permessage-deflate")
	equal(t, l.outcome(t).Status, http.StatusSwitchingProtocols)
	for range 2 {
		fmt.Fprint(response.Body.(io.Writer), "\x81\x82\x00\x00\x00\x00hi")
		response.expect(t, frame(0x81, "hi"+masked+" sk-"))
	}
	l.end()
	equal(t, response.text(t), "")
}

func TestFrames(t *testing.T) {
	long := strings.Repeat(".", maxFragment-5)
	for name, c := range map[string]struct {
		sent, want string
		err        error
	}{
		"16-bit length": {sent: frame(0x82, long[:300]+realKey), want: frame(0x82, long[:300]+masked)},
		"close reason":  {sent: frame(0x88, "\x03\xe8"+realKey), want: frame(0x88, "\x03\xe8"+masked)},
		"fragments around a ping": {
			sent: frame(0x01, "a "+realKey[:9]) + frame(0x89, "s") + frame(0x00, "") + frame(0x80, realKey[9:]),
			want: frame(0x01, "a ") + frame(0x89, "s") + frame(0x00, "") + frame(0x80, masked),
		},
		"long frame": {sent: frame(0x81, long+realKey), want: frame(0x01, long) + frame(0x80, masked)},
		"compressed": {sent: frame(0xc1, "x"), err: errFrame},
		"scrambled":  {sent: "\x81\x81\x01\x01\x01\x01x", err: errFrame},
		"cut short":  {sent: frame(0x81, realKey)[:30], err: io.ErrUnexpectedEOF},
	} {
		got, err := io.ReadAll(&maskedSocket{mask: newMasker(map[string]string{realKey: standIn}), source: bufio.NewReader(strings.NewReader(c.sent))})
		if !bytes.Equal(got, []byte(c.want)) || !errors.Is(err, c.err) {
			t.Errorf("%s: got %.80q and %v", name, got, err)
		}
	}
}

func TestOtherUpgradesAreNotOffered(t *testing.T) {
	l := newLab(t, http1, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header["Upgrade"], r.Header["Http2-Settings"])
	})
	for _, offer := range []string{"h2c", "websocket, h2c"} {
		equal(t, l.get(t, "Connection", "Upgrade, HTTP2-Settings", "Upgrade", offer, "HTTP2-Settings", "AA").text(t), "[] []")
	}
}

func TestUnwantedSwitchesAreWithheld(t *testing.T) {
	for _, c := range []struct{ offer, answer, why string }{
		{"h2c", "h2c", "switched protocols"},
		{"websocket", "h2c", "switched protocols"},
		{"", "websocket", "switched protocols"},
		{"websocket", "websocket\r\nSec-WebSocket-Extensions: permessage-deflate", "extension"},
		{"websocket", "websocket", "undeclared"},
	} {
		l := newLab(t, http1, rawAnswer(switching+c.answer+"\r\n\r\n"),
			withVerdict(Verdict{Check: func(*http.Response) error { return errors.New("undeclared") }}))
		l.stopped(t, l.get(t, "Connection", "Upgrade", "Upgrade", c.offer), http.StatusBadGateway, exchange.BadResponse, c.why)
	}
}
