package web

import (
	"net/http"
	"net/url"
	"testing"
	"unicode/utf8"

	"clawrun/browser/call"
)

func FuzzPage(f *testing.F) {
	f.Add([]byte(`<meta charset="shift_jis"><title>t</title><nav>n</nav><article><p>One, two.<a href="/a">b</a><table><td>c</table></article><iframe>`), "text/html")
	f.Add([]byte("\xff\xfea\x00"), "text/html; charset=utf-16")
	response := &http.Response{Request: &http.Request{URL: &url.URL{Scheme: "https", Host: "example.com"}}}
	f.Fuzz(func(t *testing.T, body []byte, declared string) {
		var result call.Result
		page := decode(body, declared, &result)
		if readable(page, response, &result); !utf8.ValidString(page) {
			t.Fatal("the page is not UTF-8")
		}
	})
}
