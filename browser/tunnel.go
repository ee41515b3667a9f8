package browser

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"clawrun/browser/internal/relay"
	"clawrun/internal/base/ipc"
)

// Tunnel shows the debugging port of a browser on another machine on this one's loopback. The
// port stays this process's while ssh comes and goes. It only connects, and never starts a browser.
type Tunnel struct {
	Port     uint16
	socket   string
	listener net.Listener
	stop     context.CancelFunc
	kept     sync.WaitGroup

	mu    sync.Mutex
	notes []string
}

// NewTunnel takes the port. It leads to the unix socket, at which ssh is to listen.
func NewTunnel(port uint16, socket string) (*Tunnel, error) {
	listener, err := relay.Listen(port)
	if err != nil {
		return nil, err
	}
	t := &Tunnel{Port: port, socket: socket, listener: listener}
	go relay.Serve(listener, func(io.Reader) (net.Conn, error) { return t.dial() })
	return t, nil
}

func (t *Tunnel) dial() (net.Conn, error) {
	fd, err := ipc.Dial(t.socket)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), t.socket)
	defer func() { _ = file.Close() }()
	return net.FileConn(file)
}

// Keep runs ssh, in place of any earlier one, and again whenever it ends. ssh returns the end of its stderr.
func (t *Tunnel) Keep(ssh func(context.Context) string) {
	t.halt()
	var ctx context.Context
	ctx, t.stop = context.WithCancel(context.Background())
	t.kept.Go(func() {
		const shortest, longest = 250 * time.Millisecond, 30 * time.Second
		for pause := shortest; ; pause = min(2*pause, longest) {
			started := time.Now()
			said := ssh(ctx)
			if ctx.Err() != nil {
				return
			} else if time.Since(started) > longest {
				pause = shortest
			}
			t.mu.Lock()
			t.notes = append(t.notes[:min(1, len(t.notes))], strings.TrimSuffix(fmt.Sprintf("the tunnel dropped at %s: %s", time.Now().Format(time.TimeOnly), said), ": "))
			t.mu.Unlock()
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
		}
	})
}

func (t *Tunnel) halt() {
	if t.stop != nil {
		t.stop()
		t.kept.Wait()
	}
}

// Answers reports whether the browser can be reached through it within a time.
func (t *Tunnel) Answers(patience time.Duration) bool {
	client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return t.dial() },
	}}
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if response, err := client.Get("http://" + relay.Address(t.Port) + "/json/version"); err == nil {
			return response.Body.Close() == nil
		} else if time.Now().After(deadline) {
			return false
		}
	}
}

// Drops describes the first and the last time that the tunnel dropped, since the previous call.
func (t *Tunnel) Drops() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer func() { t.notes = nil }()
	return t.notes
}

// Close ends ssh, and gives the port back.
func (t *Tunnel) Close() {
	t.halt()
	_, _ = t.listener.Close(), os.Remove(t.socket)
}
