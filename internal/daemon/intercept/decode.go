package intercept

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// maxCodings bounds the memory that one response's decoders take.
const maxCodings = 2

type decoder func(*bufio.Reader) (io.Reader, error)

var decoders = map[string]decoder{"gzip": openGzip, "x-gzip": openGzip, "deflate": openDeflate, "zstd": openZstd}

func openGzip(r *bufio.Reader) (io.Reader, error) { return gzip.NewReader(r) }

// openDeflate also reads the bare stream that some servers send in place of zlib's format.
func openDeflate(r *bufio.Reader) (io.Reader, error) {
	if head, err := r.Peek(2); err == nil && head[0]&0x0f == 8 && (int(head[0])<<8|int(head[1]))%31 == 0 {
		return zlib.NewReader(r)
	}
	return flate.NewReader(r), nil
}

// openZstd starts no goroutine, so its decoder needs no closing. HTTP allows a window of 8 MB.
func openZstd(r *bufio.Reader) (io.Reader, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20))
}

// listed returns the items of a header that is a list, in lower case.
func listed(header http.Header, name string) []string {
	var items []string
	for item := range strings.SplitSeq(strings.Join(header[name], ","), ",") {
		if item = strings.ToLower(strings.TrimSpace(item)); item != "" && item != "identity" {
			items = append(items, item)
		}
	}
	return items
}

// askForReadable narrows the compression that a request offers to what can be decoded here.
func askForReadable(header http.Header) {
	if header["Accept-Encoding"] != nil {
		offers := slices.DeleteFunc(listed(header, "Accept-Encoding"), func(offer string) bool {
			coding, _, _ := strings.Cut(offer, ";")
			// A part of a compressed body cannot be decoded.
			return decoders[strings.TrimSpace(coding)] == nil || header["Range"] != nil
		})
		header.Set("Accept-Encoding", cmp.Or(strings.Join(offers, ", "), "identity"))
	}
	if header["Grpc-Accept-Encoding"] != nil {
		header.Set("Grpc-Accept-Encoding", "identity")
	}
	header.Del("Sec-Websocket-Extensions")
}

// decode makes a response an uncompressed one.
func decode(response *http.Response) error {
	if codings := listed(response.Header, "Grpc-Encoding"); len(codings) > 0 {
		return fmt.Errorf("its gRPC messages are compressed with %q, and cannot be checked. Turn compression off in the client", response.Header.Get("Grpc-Encoding"))
	}
	codings := listed(response.Header, "Content-Encoding")
	if len(codings) == 0 {
		return nil
	}
	if response.StatusCode == http.StatusPartialContent {
		return fmt.Errorf("it is a part of a body in the encoding %q, and cannot be checked. Ask for the whole body", response.Header.Get("Content-Encoding"))
	}
	if len(codings) > maxCodings || slices.ContainsFunc(codings, func(coding string) bool { return decoders[coding] == nil }) {
		return fmt.Errorf("its encoding %q cannot be read, and so not checked. Have the server send gzip, deflate, zstd or no encoding",
			strings.Join(response.Header["Content-Encoding"], ", "))
	}
	var body io.Reader = response.Body
	for _, coding := range slices.Backward(codings) {
		body = &decodingReader{source: bufio.NewReaderSize(body, 32<<10), open: decoders[coding]}
	}
	response.Body, response.ContentLength = readCloser{body, response.Body}, -1
	// These describe the encoded bytes.
	for _, name := range []string{"Content-Encoding", "Content-Length", "Content-Md5", "Content-Digest", "Repr-Digest", "Digest"} {
		response.Header.Del(name)
	}
	return nil
}

// decodingReader opens its decoder at the first read, so that a stream's headers do not wait for its first event.
type decodingReader struct {
	source  *bufio.Reader
	open    decoder
	decoded io.Reader
}

func (r *decodingReader) Read(p []byte) (int, error) {
	if r.decoded == nil {
		if _, err := r.source.Peek(1); err != nil {
			return 0, err
		}
		decoded, err := r.open(r.source)
		if err != nil {
			return 0, err
		}
		r.decoded = decoded
	}
	n, err := r.decoded.Read(p)
	if err == io.EOF {
		_, _ = r.source.Peek(1) // The trailers arrive when the body is read to its end.
	}
	return n, err
}
