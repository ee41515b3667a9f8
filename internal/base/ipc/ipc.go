// Package ipc carries typed messages and descriptors over unix stream sockets.
//
// A frame is a little-endian 32-bit length and a CBOR body. Strings travel as
// bytes, because arguments, variables and paths need not be UTF-8.
package ipc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/sys/unix"
)

// MaxFDs is the most descriptors that one message can carry (SCM_MAX_FD).
const MaxFDs = 253

const maxFrame = 1 << 28

// These options are constant and valid, so building the modes cannot fail.
var (
	encoding, _ = cbor.EncOptions{String: cbor.StringToByteString, Time: cbor.TimeRFC3339Nano}.EncMode()
	decoding    = decodingUpTo(math.MaxInt32)
	// One byte of an array can decode to dozens, so a bound on the message alone is not enough.
	boundedDecoding = decodingUpTo(1 << 16)
)

func decodingUpTo(elements int) cbor.DecMode {
	mode, _ := cbor.DecOptions{
		ByteStringToString:  cbor.ByteStringToStringAllowed,
		ByteStringToTime:    cbor.ByteStringToTimeAllowed,
		FieldNameByteString: cbor.FieldNameByteStringAllowed,
		MaxArrayElements:    elements,
	}.DecMode()
	return mode
}

// Conn is one end of a connection that sends Out and receives In. Any number of
// goroutines may send; one at a time may receive.
type Conn[Out, In any] struct {
	file    *os.File
	raw     syscall.RawConn
	sending sync.Mutex
	// Largest bounds the messages that it receives.
	Largest uint32
}

// NewConn takes over the connected socket fd.
func NewConn[Out, In any](fd int) *Conn[Out, In] {
	// A non-blocking socket joins Go's poller, so that Close wakes a receiver.
	_ = unix.SetNonblock(fd, true)
	file := os.NewFile(uintptr(fd), "socket")
	raw, _ := file.SyscallConn() // This fails only for a nil file.
	return &Conn[Out, In]{file: file, raw: raw, Largest: maxFrame}
}

// Close ends the connection.
func (c *Conn[Out, In]) Close() { _ = c.file.Close() }

// Peer returns who was at the other end when the connection was made. Its Pid
// is 0 if that process is outside the caller's PID namespace.
func (c *Conn[Out, In]) Peer() (peer *unix.Ucred, err error) {
	controlErr := c.raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	return peer, errors.Join(controlErr, err)
}

// SetDeadline bounds every send and receive; the zero time lifts the bound.
func (c *Conn[Out, In]) SetDeadline(deadline time.Time) { _ = c.file.SetDeadline(deadline) }

// Frame is a message that is ready to send.
type Frame[Out any] []byte

// Encode prepares a message ahead of time, so that its receiver need not wait for the encoding.
func Encode[Out any](message Out) (Frame[Out], error) {
	body, err := encoding.Marshal(message)
	if err != nil {
		return nil, err
	}
	if len(body) > maxFrame {
		return nil, fmt.Errorf("a message of %d bytes is too large to send", len(body))
	}
	return append(binary.LittleEndian.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body))), body...), nil
}

// Send writes one message, with copies of fds.
func (c *Conn[Out, In]) Send(message Out, fds ...int) error {
	frame, err := Encode(message)
	if err != nil {
		return err
	}
	return c.SendFrame(frame, fds...)
}

// SendFrame is Send for a message that has been encoded.
func (c *Conn[Out, In]) SendFrame(frame Frame[Out], fds ...int) (err error) {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	pollErr := c.raw.Write(func(fd uintptr) bool {
		for len(frame) > 0 {
			var sent int
			if sent, err = unix.SendmsgN(int(fd), frame, rights, nil, unix.MSG_NOSIGNAL); err != nil {
				return !errors.Is(err, unix.EAGAIN)
			}
			frame, rights = frame[sent:], nil
		}
		return true
	})
	if pollErr != nil {
		return pollErr
	}
	return err
}

// Receive reads one message. The caller owns the descriptors that came with it.
func (c *Conn[Out, In]) Receive() (message In, fds []int, err error) {
	var header [4]byte
	n, fds, err := c.receiveWithRights(header[:])
	if err == nil {
		_, err = io.ReadFull(c.file, header[n:])
	}
	size := binary.LittleEndian.Uint32(header[:])
	if err == nil && size > c.Largest {
		err = fmt.Errorf("a message of %d bytes is too large to receive", size)
	}
	if err == nil {
		body := make([]byte, size)
		if _, err = io.ReadFull(c.file, body); err == nil && c.Largest < maxFrame {
			err = boundedDecoding.Unmarshal(body, &message)
		} else if err == nil {
			err = decoding.Unmarshal(body, &message)
		}
	}
	if err != nil {
		CloseAll(fds)
		return message, nil, err
	}
	return message, fds, nil
}

func (c *Conn[Out, In]) receiveWithRights(buffer []byte) (n int, fds []int, err error) {
	control := make([]byte, unix.CmsgSpace(4*MaxFDs))
	var controlSize, flags int
	if pollErr := c.raw.Read(func(fd uintptr) bool {
		n, controlSize, flags, _, err = unix.Recvmsg(int(fd), buffer, control, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	}); pollErr != nil {
		return 0, nil, pollErr
	}
	if err != nil {
		return 0, nil, err
	}
	if n == 0 {
		return 0, nil, io.EOF
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlSize])
	for i := range messages {
		if rights, err := unix.ParseUnixRights(&messages[i]); err == nil {
			fds = append(fds, rights...)
		}
	}
	if flags&unix.MSG_CTRUNC != 0 {
		err = unix.EMFILE
	}
	return n, fds, err
}

// CloseAll closes descriptors.
func CloseAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
