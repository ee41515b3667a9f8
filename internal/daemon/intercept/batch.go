package intercept

import (
	"bufio"
	"net"
	"sync"
	"time"
)

// TLS reads and writes one record of 16 KiB at a time. The connections here move many records in each call instead.

// batchReader reads all that has arrived, up to its buffer's size.
type batchReader struct {
	net.Conn
	buffered *bufio.Reader
}

func newBatchReader(conn net.Conn) batchReader {
	return batchReader{conn, bufio.NewReaderSize(conn, 128<<10)}
}

func (c batchReader) Read(p []byte) (int, error) { return c.buffered.Read(p) }
func (c batchReader) CloseWrite() error          { return closeWrite(c.Conn) }

// batchWriter writes in the background. It never waits for more: a batch is what has gathered during the write before it.
type batchWriter struct {
	net.Conn
	mu      sync.Mutex
	changed sync.Cond
	pending []byte
	writing bool
	err     error
}

func newBatchWriter(conn net.Conn) *batchWriter {
	c := &batchWriter{Conn: conn}
	c.changed.L = &c.mu
	return c
}

func (c *batchWriter) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for written := 0; written < len(p); {
		for len(c.pending) == bufferSize && c.err == nil {
			c.changed.Wait()
		}
		if c.err != nil {
			return written, c.err
		}
		if c.pending == nil {
			c.pending = buffers.Get()[:0]
		}
		n := min(len(p)-written, bufferSize-len(c.pending))
		c.pending = append(c.pending, p[written:written+n]...)
		written += n
		if !c.writing {
			c.writing = true
			go c.drain()
		}
	}
	return len(p), nil
}

func (c *batchWriter) drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.pending != nil && c.err == nil {
		batch := c.pending
		c.pending = nil
		c.changed.Broadcast()
		c.mu.Unlock()
		_, err := c.Conn.Write(batch)
		buffers.Put(batch[:bufferSize])
		c.mu.Lock()
		c.err = err
	}
	c.writing = false
	c.changed.Broadcast()
}

// flush waits until all is written, or the connection underneath has failed or been closed.
func (c *batchWriter) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.writing {
		c.changed.Wait()
	}
}

func (c *batchWriter) Close() error {
	c.flush()
	return c.Conn.Close()
}

func (c *batchWriter) CloseWrite() error {
	c.flush()
	return closeWrite(c.Conn)
}

// SetWriteDeadline does nothing. TLS sets a deadline that has passed as it closes, which would drop the end of a response.
func (c *batchWriter) SetWriteDeadline(time.Time) error { return nil }
func (c *batchWriter) SetDeadline(t time.Time) error    { return c.SetReadDeadline(t) }
