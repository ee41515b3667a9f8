// Package web holds the two tools that need no browser: fetching a page and searching.
package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	readability "codeberg.org/readeck/go-readability/v2"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"clawrun/browser/call"
	"clawrun/browser/internal/bounds"
)

const (
	largestFetch = 4 << 20
	longestText  = 50_000
	userAgent    = "Mozilla/5.0 (X11; Linux) clawrun"
)

// get returns at most largestFetch bytes, and with them the error that ended the body early.
func get(ctx context.Context, client *http.Client, address string, header http.Header) (response *http.Response, body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, bounds.LoadTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, nil, err
	}
	request.Header = header
	request.Header.Set("User-Agent", userAgent)
	if response, err = client.Do(request); err != nil {
		return nil, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(io.LimitReader(response.Body, largestFetch+1)); len(body) > largestFetch {
		end := largestFetch
		for end > largestFetch-utf8.UTFMax && !utf8.RuneStart(body[end]) {
			end--
		}
		return response, body[:end], fmt.Errorf("it is over %d MiB", largestFetch>>20)
	} else if os.IsTimeout(err) {
		err = fmt.Errorf("it had not ended after %v", bounds.LoadTime)
	}
	return response, body, err
}

// anonymous keeps to web pages, and sends no password that a URL holds.
type anonymous struct{}

func (anonymous) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, call.ErrScheme
	}
	request = request.Clone(request.Context())
	request.Header.Del("Authorization")
	return http.DefaultTransport.RoundTrip(request)
}

func unanswered(err error) *call.Result {
	switch {
	case errors.Is(err, call.ErrScheme):
		return call.Block(call.URLRefused, "the page redirects elsewhere, and "+call.ErrScheme.Error())
	case os.IsTimeout(err):
		return call.Block(call.TimedOut, fmt.Sprintf("the server did not answer within %v; try again", bounds.LoadTime))
	}
	return call.Block(call.LoadFailed, bounds.Clip(err.Error(), 500)+"; check the URL, and that its server runs")
}

// Fetch returns a page's readable text.
func Fetch(ctx context.Context, address string) *call.Result {
	response, body, err := get(ctx, &http.Client{Transport: anonymous{}}, address, http.Header{"Accept": {"text/html, text/*;q=0.9, */*;q=0.5"}}) //nolint:bodyclose // get has closed the body.
	if response == nil {
		return unanswered(err)
	}
	result := &call.Result{URL: response.Request.URL.Redacted(), HTTPStatus: response.StatusCode}
	if err != nil {
		result.Doubt("only the first %d bytes of the page were read, since %v", len(body), err)
	}
	if response.StatusCode >= http.StatusBadRequest {
		result.Doubt("the server answered with the status %d", response.StatusCode)
	}
	declared := response.Header.Get("Content-Type")
	kind, _, _ := mime.ParseMediaType(cmp.Or(declared, http.DetectContentType(body)))
	if !strings.HasPrefix(kind, "text/") && !slices.ContainsFunc([]string{"json", "xml", "javascript", "yaml"}, func(end string) bool { return strings.HasSuffix(kind, end) }) {
		return result.Block(call.NotText, fmt.Sprintf("that is %s, not text; the tool download saves a file", bounds.Clip(cmp.Or(kind, declared), 100)))
	}
	text, source := decode(body, declared, result), "the response's body"
	if strings.Contains(kind, "html") {
		text, source = readable(text, response, result)
	}
	if runes := []rune(text); len(runes) > longestText {
		text = string(runes[:longestText])
		result.Doubt("text has %d characters, of which only the first %d are given", len(runes), longestText)
	}
	if text == "" {
		result.Doubt("the page has no text; if its scripts make that, inspect_page runs them")
	} else {
		result.Values = []call.Value{{Name: "text", Value: text, Source: source}}
	}
	return result.Complete()
}

func decode(body []byte, declared string, result *call.Result) string {
	encoding, name, certain := charset.DetermineEncoding(body, declared)
	// The guess looks at the first kilobyte alone.
	if !certain && name == "windows-1252" && utf8.Valid(body) {
		return string(body)
	}
	if !certain && !bytes.Contains(bytes.ToLower(body[:min(len(body), 1024)]), []byte("charset")) && name != "utf-8" {
		result.Doubt("the page names no encoding and is not UTF-8, so it was read as %s", name)
	}
	decoded, _ := encoding.NewDecoder().Bytes(body) // The decoder replaces bytes that it cannot read.
	if bytes.ContainsRune(decoded, utf8.RuneError) {
		result.Doubt("some bytes are not valid %s, and stand as U+FFFD", name)
	}
	return strings.TrimPrefix(strings.ToValidUTF8(string(decoded), "\uFFFD"), "\uFEFF")
}

func readable(page string, response *http.Response, result *call.Result) (text, source string) {
	document, err := html.Parse(strings.NewReader(page))
	if err != nil {
		result.Doubt("the page could not be parsed (%v)", err)
		return "", ""
	}
	var whole strings.Builder
	frames := 0
	for node := range document.Descendants() {
		if node.Type == html.ElementNode && (node.Data == "iframe" || node.Data == "frame") {
			frames++
		}
		if node.Type == html.TextNode && !slices.Contains([]string{"script", "style", "title", "noscript", "template"}, node.Parent.Data) {
			whole.WriteString(node.Data + " ")
		}
	}
	if frames > 0 {
		result.Doubt("the page has %d frame(s), whose content was not read", frames)
	}
	var main strings.Builder
	article, err := readability.FromDocument(document, response.Request.URL)
	if result.Title = bounds.Clip(article.Title(), 300); err == nil && article.Node != nil && article.RenderText(&main) == nil && strings.TrimSpace(main.String()) != "" {
		return strings.TrimSpace(main.String()), "the main content of body, without navigation and asides"
	}
	return strings.Join(strings.Fields(whole.String()), " "), "body"
}
