package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/websocket"
)

// addPages gives the lab's internet what a file cannot be. All that arrives at /write is a change.
func addPages(routes *http.ServeMux, log io.Writer) {
	page := func(pattern, contentType string, write func(w http.ResponseWriter, r *http.Request)) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", contentType)
			write(w, r)
		})
	}
	page("/cookie", "text/html", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "<p>Cookies: [%s]", r.Header.Get("Cookie"))
	})
	page("/login", "text/html", func(w http.ResponseWriter, _ *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "secret", MaxAge: 3600})
		fmt.Fprint(w, "<p>Welcome")
	})
	page("/endless", "text/html", func(w http.ResponseWriter, r *http.Request) {
		for ; r.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
			fmt.Fprint(w, "<p>and on", strings.Repeat(" ", 1024))
			w.(http.Flusher).Flush()
		}
	})
	page("/huge", "text/plain", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("héllo ", 1<<20)) })
	page("/silent", "text/html", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	page("/gbk", "text/html; charset=gbk", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>\xc4\xe3\xba\xc3") })
	page("/report.bin", "application/octet-stream", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "\x00report") })
	page("/search", "application/json", func(w http.ResponseWriter, r *http.Request) {
		found := fmt.Sprintf(`[{"title": "About %s", "url": "http://example.com/a", "content": "<b>x</b> &amp; y"}, {"title": "local", "url": "file:///etc/passwd"}]`, r.FormValue("q"))
		if r.Header.Get("X-Subscription-Token") == "lab-key" {
			fmt.Fprintf(w, `{"web": {"results": %s}}`, found)
		} else if r.FormValue("format") == "json" {
			fmt.Fprintf(w, `{"results": %s}`, found)
		}
	})
	routes.Handle("/to-file", http.RedirectHandler("file:///etc/passwd", http.StatusFound))
	routes.Handle("/socket", websocket.Handler(func(conn *websocket.Conn) {
		for message := ""; websocket.Message.Receive(conn, &message) == nil; {
			fmt.Fprintln(log, "socket /write", message)
		}
	}))
}
