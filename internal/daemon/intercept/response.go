package intercept

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
)

// inspect decodes, masks and checks a response, before the command gets any of it.
func (c *call) inspect(response *http.Response) error {
	c.secrets.learnKnown(c.Keys(c.Service)) // Another request may have fetched a value since this one was sent.
	mask := c.secrets.masker()
	if response.StatusCode == http.StatusSwitchingProtocols {
		return c.inspectUpgrade(response, mask)
	}
	if (mask != nil || c.check != nil) && hasBody(response) {
		if err := decode(response); err != nil {
			return fmt.Errorf("the response from %s was withheld: %w", c.name(), err)
		}
	}
	mask.header(response.Header)
	if mask != nil {
		response.Body = readCloser{&maskingReader{masker: mask, source: response.Body}, response.Body}
	}
	if c.check == nil {
		return nil
	}
	body := response.Body
	err := c.check(response)
	response.Body = readCloser{response.Body, body} // The server's body must be closed, even if Check has replaced it.
	return err
}

func hasBody(r *http.Response) bool {
	return r.ContentLength != 0 && r.Request.Method != http.MethodHead && r.StatusCode != http.StatusNoContent && r.StatusCode != http.StatusNotModified
}

type readCloser struct {
	io.Reader
	io.Closer
}

// responseWriter masks every block of headers, informational ones too, and keeps net/http from adding to them.
type responseWriter struct {
	http.ResponseWriter
	secrets *secrets
	begun   bool
	// uploading is set until the body of an HTTP/1 request has been read.
	uploading atomic.Bool
}

func (w *responseWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *responseWriter) WriteHeader(status int) {
	if status == http.StatusContinue {
		return // The transport now reads the body, at which net/http sends its own.
	}
	header := w.Header()
	w.secrets.masker().header(header)
	if status >= http.StatusOK {
		w.begun = true
		for _, name := range []string{"Content-Type", "Date"} {
			if _, ok := header[name]; !ok {
				header[name] = nil
			}
		}
		if w.uploading.Load() {
			header.Set("Connection", "close") // The rest of the body may never be read, and must not pass for a request.
		}
	}
	w.ResponseWriter.WriteHeader(status)
}

// duplex lets the answer to an HTTP/1 request begin while its body is still being sent.
func (w *responseWriter) duplex(r *http.Request) {
	if r.ContentLength != 0 && http.NewResponseController(w).EnableFullDuplex() == nil {
		w.uploading.Store(true)
		r.Body = upload{r.Body, &w.uploading}
	}
}

type upload struct {
	io.ReadCloser
	unfinished *atomic.Bool
}

func (u upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if err == io.EOF {
		u.unfinished.Store(false)
	}
	return n, err
}
