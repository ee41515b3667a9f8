package xproxy

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
)

// wholeKeyboard makes each notice of a changed mapping name all the keys. An untrusted client has no XKEYBOARD,
// and Chromium then takes the range in such a notice for the keyboard's, after which every key types another.
type wholeKeyboard struct {
	net.Conn
	messages *bufio.Reader
	order    binary.ByteOrder
	keys     []byte // This holds the first key code and the count of codes, from the server's setup reply.
	left     int64  // This many bytes of the current message are unread.
}

// Read passes on what the server says.
func (k *wholeKeyboard) Read(buffer []byte) (int, error) {
	if k.left == 0 {
		if err := k.next(); err != nil {
			return 0, err
		}
	}
	size, err := io.LimitReader(k.messages, k.left).Read(buffer)
	k.left -= int64(size)
	return size, err
}

// next finds the length of the next message, and rewrites it in the buffer.
func (k *wholeKeyboard) next() error {
	const reply, mappingNotify, genericEvent, headSize, keysInSetup = 1, 34, 35, 32, 34
	if k.keys == nil {
		setup, err := k.messages.Peek(keysInSetup + 2)
		if err == nil {
			first, last := setup[keysInSetup], setup[keysInSetup+1]
			k.keys, k.left = []byte{first, last - first + 1}, 8+4*int64(k.order.Uint16(setup[6:]))
		}
		return err
	}
	head, err := k.messages.Peek(headSize)
	if err != nil {
		return err
	}
	switch k.left = headSize; head[0] {
	case reply, genericEvent:
		k.left += 4 * int64(k.order.Uint32(head[4:]))
	case mappingNotify:
		copy(head[5:], k.keys)
	}
	return nil
}
