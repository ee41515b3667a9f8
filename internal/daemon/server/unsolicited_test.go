package server

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

type lineWriter chan string

func (w lineWriter) Write(line []byte) (int, error) {
	w <- string(line)
	return len(line), nil
}

// The line comes from net/http itself, so that a change to its wording is noticed.
func TestLogLeavesOutWhatAServerSentUnasked(t *testing.T) {
	lines := make(lineWriter, 1)
	defer log.SetOutput(log.Writer())
	defer log.SetFlags(log.Flags())
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(newLogger(lines))

	near, far := net.Pipe()
	go func() {
		_, _ = http.ReadRequest(bufio.NewReader(far))
		fmt.Fprint(far, "HTTP/1.1 204 No Content\r\n\r\nshapeless")
	}()
	client := http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return near, nil }}}
	response, err := client.Get("http://localhost/")
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	select {
	case line := <-lines:
		if !strings.Contains(line, unsolicited) || strings.Contains(line, "shapeless") {
			t.Errorf("the log has %q", line)
		}
	case <-time.After(time.Minute):
		t.Error("net/http logged nothing")
	}
}
