// Package xproxy lets a program use an X server as an untrusted client, and as nothing else.
//
// Most servers trust any connection of the user's that shows no cookie. So the program never
// gets the server's socket: each connection's greeting is replaced by one with an untrusted cookie.
package xproxy

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	scheme     = "MIT-MAGIC-COOKIE-1"
	cookieSize = 16
	patience   = 10 * time.Second
)

// Proxy leads to one server.
type Proxy struct {
	display string
	cookie  []byte
	// The server forgets the cookie soon after its last connection has ended.
	keeper net.Conn
}

// New has xauth, with the user's env, ask the server for an untrusted cookie. It keeps a file in dir for a moment.
func New(xauth, display string, env []string, dir string) (*Proxy, error) {
	scratch, err := os.MkdirTemp(dir, "xauth")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	generate := exec.CommandContext(ctx, xauth, "-f", filepath.Join(scratch, "cookie"), "generate", display, scheme, "untrusted", "timeout", "30")
	generate.Env = env
	said, err := generate.CombinedOutput()
	entry, _ := os.ReadFile(filepath.Join(scratch, "cookie"))
	if err != nil || len(entry) < cookieSize {
		lines := strings.Split(strings.TrimSpace(string(said)), "\n")
		return nil, fmt.Errorf("it gave no untrusted cookie: %s", lines[len(lines)-1])
	}
	p := &Proxy{display: display, cookie: entry[len(entry)-cookieSize:]}
	if p.keeper, err = p.connect(binary.LittleEndian); err != nil {
		return nil, err
	}
	if err := checkUntrusted(p.keeper); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close lets the cookie expire.
func (p *Proxy) Close() { _ = p.keeper.Close() }

func (p *Proxy) dial() (net.Conn, error) {
	colon := strings.LastIndexByte(p.display, ':')
	written, _, _ := strings.Cut(p.display[colon+1:], ".")
	number, err := strconv.Atoi(written)
	if err != nil || colon < 0 {
		return nil, errors.New("that is no display's name")
	}
	if host := p.display[:colon]; host != "" && host != "unix" {
		return net.DialTimeout("tcp", net.JoinHostPort(host, strconv.Itoa(6000+number)), patience)
	}
	if conn, err := net.Dial("unix", "@/tmp/.X11-unix/X"+written); err == nil {
		return conn, nil
	}
	return net.Dial("unix", "/tmp/.X11-unix/X"+written)
}

// greeting is how a client begins. The scheme and the cookie follow, each padded to four bytes.
type greeting struct {
	Order, _                             byte
	Major, Minor, SchemeSize, CookieSize uint16
	_                                    uint16
}

func padded(size uint16) int64 { return (int64(size) + 3) &^ 3 }

func (p *Proxy) connect(order binary.ByteOrder) (net.Conn, error) {
	server, err := p.dial()
	if err != nil {
		return nil, err
	}
	mark := map[binary.ByteOrder]byte{binary.LittleEndian: 'l', binary.BigEndian: 'B'}[order]
	message, _ := binary.Append(nil, order, greeting{Order: mark, Major: 11, SchemeSize: uint16(len(scheme)), CookieSize: cookieSize})
	if _, err := server.Write(append(append(message, scheme+"\x00\x00"...), p.cookie...)); err != nil {
		return nil, errors.Join(err, server.Close())
	}
	return server, nil
}

// checkUntrusted goes by the SECURITY extension, which gave the cookie, and which no untrusted client sees.
func checkUntrusted(server net.Conn) error {
	const queryExtension, name = 98, "SECURITY"
	_ = server.SetDeadline(time.Now().Add(patience))
	var setup [8]byte
	if _, err := io.ReadFull(server, setup[:]); err != nil || setup[0] != 1 {
		return errors.New("it refused its own untrusted cookie")
	}
	var reply [32]byte
	_, unread := io.CopyN(io.Discard, server, 4*int64(binary.LittleEndian.Uint16(setup[6:])))
	_, unsent := server.Write(append([]byte{queryExtension, 0, 4, 0, byte(len(name)), 0, 0, 0}, name...))
	_, unanswered := io.ReadFull(server, reply[:])
	if err := errors.Join(unread, unsent, unanswered); err != nil {
		return err
	} else if reply[0] != 1 || reply[8] != 0 {
		return errors.New("it trusts a client whose cookie is untrusted")
	}
	return nil
}

// Connect reads a client's greeting, and returns the server's side of its connection.
func (p *Proxy) Connect(client io.Reader) (net.Conn, error) {
	raw := make([]byte, binary.Size(greeting{}))
	if _, err := io.ReadFull(client, raw); err != nil {
		return nil, err
	}
	var order binary.ByteOrder = binary.LittleEndian
	if raw[0] == 'B' {
		order = binary.BigEndian
	}
	var hello greeting
	if err := binary.Read(bytes.NewReader(raw), order, &hello); err != nil {
		return nil, err
	}
	if _, err := io.CopyN(io.Discard, client, padded(hello.SchemeSize)+padded(hello.CookieSize)); err != nil {
		return nil, err
	}
	server, err := p.connect(order)
	if err != nil {
		return nil, err
	}
	return &wholeKeyboard{Conn: server, messages: bufio.NewReader(server), order: order}, nil
}
