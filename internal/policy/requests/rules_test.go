package requests

import (
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"

	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

var api = reach.Service{Host: "a.test", Port: 443}

func TestPaths(t *testing.T) {
	rules := []profiles.Rule{{Host: "a.test", Methods: []string{"GET"}, Paths: []string{"/repos/me/*", "/u/*/keys", "/f/v*-*.json", "/a%20b"}, Source: "p.toml:3"}, {Host: "*.test", Methods: []string{"PUT"}}}
	// An empty result means a refusal.
	for target, want := range map[string]string{
		"/repos/me/a/b?x=../1": "/repos/me/a/b?x=../1", "/repos/me/": "/repos/me/", "/repos/me": "", "/repos/mean/a": "", "/Repos/me/a": "",
		"//repos/./you/%2e%2E/%6de//a/": "/repos/me/a/", "/repos/me/../you/a": "", "/repos/me/.%2e/you": "", "/../repos/me/a": "/repos/me/a",
		"/u/x/keys": "/u/x/keys", "/u/x/y/keys": "", "/u//keys": "", "/u/x/keys/": "", "/f/v1-a.json": "/f/v1-a.json", "/f/v1.json": "", "/a%20b": "/a%20b",
		"/repos/me/%c3%a9%40@\"": "/repos/me/%C3%A9%40@%22", "/repos/me/100%25": "/repos/me/100%25", "/repos/me/a;v=1": "/repos/me/a;v=1",
		"/repos/me/a%2Fb": "", "/repos/me/\"%2fb": "", "/repos/me/..%5Cb": "", `/repos/me/..\b`: "", "/repos/me/..;/you": "", "/repos/me/..%3b/you": "", "/repos/me/a%00": "",
		"/repos/me/%252e%252e/you": "", "/repos/me/%c0%ae%c0%ae/you": "", "/repos/me/．．/you": "", "/repos/me/..%20/you": "",
	} {
		r := httptest.NewRequest(http.MethodGet, target, nil)
		_, err := Judge(rules, api, r)
		if want == "" && (err == nil || !strings.Contains(err.Error(), "p.toml:3")) || want != "" && (err != nil || r.URL.RequestURI() != want) {
			t.Errorf("%s is sent as %s, with %v; want %q", target, r.URL.RequestURI(), err, want)
		}
	}
	r := httptest.NewRequest(http.MethodPut, "/@scope%2fname", nil)
	if _, err := Judge(rules, api, r); err != nil || r.URL.RequestURI() != "/@scope%2fname" {
		t.Errorf("a rule without paths sends %s, with %v", r.URL.RequestURI(), err)
	}
}

func TestAWorkspacesRulesOnlyNarrow(t *testing.T) {
	rules := []profiles.Rule{{Host: "a.test", Methods: []string{"GET"}}, {Host: "a.test", Paths: []string{"/a"}, Narrows: true}}
	for line, admitted := range map[string]bool{"GET /a": true, "GET /b": false, "POST /a": false} {
		method, target, _ := strings.Cut(line, " ")
		if _, err := Judge(rules, api, httptest.NewRequest(method, target, nil)); (err == nil) != admitted {
			t.Errorf("%s: %v", line, err)
		}
		if _, err := Judge(rules, reach.Service{Host: "a.test", Port: 8443}, httptest.NewRequest(method, target, nil)); err != nil {
			t.Errorf("%s at a port without rules: %v", line, err)
		}
	}
}

func TestOverriddenMethodsCount(t *testing.T) {
	const form = "application/x-www-form-urlencoded"
	for _, c := range []struct {
		target, header, value, body string
		deletes                     bool
	}{
		{"/", "X-HTTP-Method-Override", "delete", "", true}, {"/", "X_Method_Override", "POST, DELETE", "", true}, {"/?a=1;%5Fmethod=DELETE", "Accept", "*/*", "", true},
		{"/", "Content-Type", form, "a=1&_method=delete", true}, {"/?my_method=DELETE", "Content-Type", form, "a=_method%3DDELETE", false},
	} {
		r := httptest.NewRequest(http.MethodPost, c.target, strings.NewReader(c.body))
		r.Header.Set(c.header, c.value)
		judged, err := Judge([]profiles.Rule{{Host: "a.test", Methods: []string{"POST"}}}, api, r)
		if sent, _ := io.ReadAll(r.Body); judged.Deletes() != c.deletes || (err != nil) != c.deletes || string(sent) != c.body {
			t.Errorf("%+v: %v, %v, with the body %q", c, judged, err, sent)
		}
	}
}

// A normal path is its own normal form, names what the original does, and gives a server that decodes or cleans again nothing to change.
func TestNormalFormsAreStable(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	pieces := strings.Fields(`/ / / / / . .. %2e %2E a b %61 %2F %5c \ ; %3B %25 2e %00 %20 é %C3%A9 %ff @ %40 " %`)
	for range 20000 {
		written := "/"
		for range random.IntN(9) {
			written += pieces[random.IntN(len(pieces))]
		}
		normal, err := normalize(written)
		if err != nil {
			continue
		}
		accepted++
		meant, _ := url.PathUnescape(written)
		sent, err := url.ParseRequestURI(normal)
		if again, _ := normalize(normal); err != nil || again != normal || sent.EscapedPath() != normal {
			t.Fatalf("%q becomes %q, and then %q, %v", written, normal, again, err)
		}
		twice, err := url.PathUnescape(sent.Path)
		if clean := path.Clean(meant); sent.Path != clean && sent.Path != clean+"/" || err == nil && twice != sent.Path || strings.ContainsAny(sent.Path, "\\\x00") || strings.Contains(sent.Path, "/..;") {
			t.Fatalf("%q becomes %q, which means %q", written, normal, sent.Path)
		}
	}
	if accepted < 2000 {
		t.Errorf("only %d paths were accepted", accepted)
	}
}
