package intercept

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"testing"
)

func TestLongResponseIsWholeWhenTheConnectionClosesAfterIt(t *testing.T) {
	body := noise(8 << 20)
	eachProtocol(t, func(t *testing.T, p protocol) {
		t.Helper()
		l := newLab(t, p, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) })
		request := l.request(t, http.MethodGet, "/", nil)
		request.Close = true
		equal(t, l.send(t, request).text(t) == string(body), true)
	})
}

func TestBatchWriterLosesNothingAndReportsFailure(t *testing.T) {
	data := noise(3*bufferSize + 1)
	near, far := net.Pipe()
	go func() {
		writer := newBatchWriter(near)
		_, _ = writer.Write(data)
		_ = writer.Close()
	}()
	got, err := io.ReadAll(far)
	must(t, err)
	equal(t, bytes.Equal(got, data), true)

	_, err = newBatchWriter(near).Write(data)
	equal(t, err, io.ErrClosedPipe)
}
