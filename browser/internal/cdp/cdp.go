// Package cdp speaks the DevTools protocol over the pipes of --remote-debugging-pipe. Only
// the browser that was handed those can answer, which a port could not promise, and the
// libraries that have the protocol's types connect through a port alone.
package cdp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"clawrun/internal/base/panics"
)

// ErrClosed means that the browser has ended.
var ErrClosed = errors.New("the browser has ended")

const largestMessage = 64 << 20

// Params is a call's arguments.
type Params map[string]any

// Message is a reply or an event.
type Message struct {
	ID      int             `json:"id"`
	Session string          `json:"sessionId"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result"`
	Error   *struct {
		Message string `json:"message"`
	} `json:"error"`
}

// Conn is safe for concurrent use.
type Conn struct {
	sending sync.Mutex
	out     io.Writer
	closed  chan struct{}

	mu      sync.Mutex
	last    int
	waiting map[int]chan Message
}

// New returns a connection that sends on out. Call Serve next.
func New(out io.Writer) *Conn {
	return &Conn{out: out, closed: make(chan struct{}), waiting: map[int]chan Message{}}
}

// Serve reads until the browser has ended. It passes on the events in order, so handle must not wait for a reply.
func (c *Conn) Serve(in io.Reader, handle func(Message)) {
	defer close(c.closed)
	for reader := bufio.NewReaderSize(in, 64<<10); ; {
		text, err := next(reader)
		if err != nil {
			return
		}
		var message Message
		if json.Unmarshal(text, &message) != nil {
			continue
		} else if message.ID == 0 {
			deliver(message, handle)
			continue
		}
		c.mu.Lock()
		if reply := c.waiting[message.ID]; reply != nil {
			delete(c.waiting, message.ID)
			reply <- message
		}
		c.mu.Unlock()
	}
}

// deliver drops an event whose handler panics, since a page chooses what events say.
func deliver(event Message, handle func(Message)) {
	defer panics.Recover(nil)
	handle(event)
}

// next cuts a message short if it is too large, so that it does not parse.
func next(reader *bufio.Reader) (text []byte, err error) {
	for err == nil || errors.Is(err, bufio.ErrBufferFull) {
		var part []byte
		if part, err = reader.ReadSlice(0); len(text) < largestMessage {
			text = append(text, part...)
		}
		if err == nil {
			return bytes.TrimSuffix(text, []byte{0}), nil
		}
	}
	return nil, err
}

func (c *Conn) send(session, method string, params Params, reply chan Message) (int, error) {
	c.mu.Lock()
	c.last++
	id := c.last
	if reply != nil {
		c.waiting[id] = reply
	}
	c.mu.Unlock()
	text, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  Params `json:"params,omitempty"`
	}{id, session, method, params})
	if err != nil {
		return id, err
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	if _, err := c.out.Write(append(text, 0)); err != nil {
		return id, ErrClosed
	}
	return id, nil
}

// Post makes a call whose outcome does not matter. The session "" is the browser itself.
func (c *Conn) Post(session, method string, params Params) {
	_, _ = c.send(session, method, params, nil)
}

// Call waits for the reply, and decodes it into result unless that is nil.
func (c *Conn) Call(ctx context.Context, session, method string, params Params, result any) error {
	reply := make(chan Message, 1)
	id, err := c.send(session, method, params, reply)
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, id)
	}()
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-c.closed:
		return ErrClosed
	case message := <-reply:
		if message.Error != nil {
			return fmt.Errorf("%s: %s", method, message.Error.Message)
		} else if result == nil {
			return nil
		}
		return json.Unmarshal(message.Result, result)
	}
}
