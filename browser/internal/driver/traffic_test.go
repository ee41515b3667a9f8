package driver

import "testing"

func TestAGuardedPageCanOnlyRead(t *testing.T) {
	const passes, aborted, denied = "", "Aborted", "AccessDenied"
	for _, c := range []struct {
		guarded                        bool
		frame, kind, method, url, want string
	}{
		{false, "main", "XHR", "POST", "https://a.example/", passes},
		{false, "main", "Document", "GET", "file:///notes", denied},
		{false, "main", "Document", "GET", "http://localhost:9222/json", denied},
		{false, "worker", "XHR", "GET", "http://localhost:9222/json", denied},
		{true, "main", "XHR", "GET", "https://b.example/", passes},
		{true, "main", "XHR", "POST", "https://a.example/", aborted},
		{true, "worker", "XHR", "DELETE", "https://a.example/", aborted},
		{true, "users", "XHR", "POST", "https://a.example/", passes},
		{true, "main", "Document", "GET", "https://a.example/next", passes},
		{true, "main", "Document", "GET", "https://b.example/", aborted},
		{true, "child", "Document", "GET", "https://a.example/next", aborted},
	} {
		tr, g := newTraffic(9222), &guard{origin: "https://a.example", others: []string{"users"}}
		page := &tab{id: "main", frames: map[string]bool{"main": true, "child": true}}
		if tr.tabs["session"] = page; c.guarded {
			tr.working, page.guard = g, g
		}
		e := event{FrameID: c.frame, ResourceType: c.kind}
		e.Request.Method, e.Request.URL = c.method, c.url
		if got := tr.refusal(e); got != c.want || (len(g.blocked) == 1) != (c.want == aborted) || g.wrote != (c.want == aborted && c.method != "GET") {
			t.Errorf("%+v gives %q, and the guard noted %+v", c, got, g)
		}
	}
}
