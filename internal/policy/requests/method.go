package requests

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// mostOfForm is how much of a form is searched for another method.
const mostOfForm = 1 << 20

// methodsOf returns a request's method, and those that web frameworks would use in its place.
func methodsOf(r *http.Request) []string {
	others := slices.Concat(headerValues(r, "x-http-method-override", "x-http-method", "x-method-override"), methodFields(r.URL.RawQuery), methodFields(peekForm(r)))
	methods := []string{strings.ToUpper(r.Method)}
	for _, method := range strings.FieldsFunc(strings.ToUpper(strings.Join(others, ",")), func(c rune) bool { return c == ',' || c <= ' ' }) {
		if method != methods[0] {
			methods = append(methods, method)
		}
	}
	slices.Sort(methods[1:])
	return slices.Compact(methods)
}

// headerValues takes an underscore in a name for a hyphen, as servers with CGI's variables do.
func headerValues(r *http.Request, names ...string) (values []string) {
	for name, own := range r.Header {
		if slices.Contains(names, strings.ReplaceAll(strings.ToLower(name), "_", "-")) {
			values = append(values, own...)
		}
	}
	return values
}

// methodFields also splits at semicolons, which url.ParseQuery refuses and some servers accept.
func methodFields(form string) (values []string) {
	for field := range strings.FieldsFuncSeq(form, func(c rune) bool { return c == '&' || c == ';' }) {
		name, value, _ := strings.Cut(field, "=")
		if name, _ = url.QueryUnescape(name); strings.EqualFold(name, "_method") {
			value, _ = url.QueryUnescape(value)
			values = append(values, value)
		}
	}
	return values
}

// peekForm returns the start of a posted form, and leaves the body whole.
func peekForm(r *http.Request) string {
	if r.Method != http.MethodPost || r.Body == nil || r.Body == http.NoBody || !strings.Contains(strings.ToLower(r.Header.Get("Content-Type")), "x-www-form-urlencoded") {
		return ""
	}
	start, err := io.ReadAll(io.LimitReader(r.Body, mostOfForm))
	rest := io.Reader(r.Body)
	if err != nil {
		rest = failedReader{err}
	}
	r.Body = body{io.MultiReader(bytes.NewReader(start), rest), r.Body}
	return string(start)
}

// body is read from one place, and closes the one that it replaces.
type body struct {
	io.Reader
	io.Closer
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }
