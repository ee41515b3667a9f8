package e2e

import (
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"golang.org/x/net/websocket"
)

// addAPI adds what a service with keys has. Its notes in the log start with "api", and show the credentials that arrived.
func addAPI(routes *http.ServeMux, log io.Writer) {
	handle := func(pattern string, handler http.HandlerFunc) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintln(log, "api", r.Proto, r.Method, r.Host, r.RequestURI, credentialsOf(r))
			handler(w, r)
		})
	}
	handle("/api/", echoRequest)
	handle("/api/redirect", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("to"), http.StatusTemporaryRedirect)
	})
	handle("/api/digest", func(w http.ResponseWriter, r *http.Request) {
		sum := sha256.New()
		_, _ = io.Copy(sum, r.Body)
		fmt.Fprintf(w, "%x\n", sum.Sum(nil))
	})
	handle("/api/files/", http.StripPrefix("/api/files", http.FileServer(http.Dir("www"))).ServeHTTP)
	// The stream never ends, so a client gets its event only if nothing on the way waits for more.
	handle("/api/events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: %s\n\n", credentialsOf(r))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	handle("/api/socket", websocket.Server{Handler: func(socket *websocket.Conn) { _, _ = io.Copy(socket, socket) }}.ServeHTTP)
}

func credentialsOf(r *http.Request) string {
	if user, password, basic := r.BasicAuth(); basic {
		return "Basic " + user + ":" + password
	}
	return cmp.Or(r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), "none")
}

// echoRequest answers with the request's headers, compressed if the client takes that. X-Echo has its credentials.
func echoRequest(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain")
	w.Header().Set("X-Echo", credentialsOf(r))
	body := io.Writer(w)
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		compressed := gzip.NewWriter(w)
		defer func() { _ = compressed.Close() }()
		body = compressed
	}
	fmt.Fprintln(body, r.Method, r.URL.Path)
	_ = r.Header.Write(body)
}

// companyProxy tunnels to whatever CONNECT names, and notes that in the log.
func companyProxy(log io.Writer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(log, "proxy", r.Method, r.Host)
		name, port, _ := net.SplitHostPort(r.Host)
		if r.Method != http.MethodConnect {
			http.Error(w, "only CONNECT is served", http.StatusMethodNotAllowed)
			return
		}
		server, err := net.Dial("tcp", net.JoinHostPort(cmp.Or(labNames[name+"."], behindProxy[name], name), port))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer func() { _ = server.Close() }()
		client, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		fmt.Fprint(client, "HTTP/1.1 200 Connection established\r\n\r\n")
		go func() {
			_, _ = io.Copy(server, buffered)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
	}
}

// behindProxy has the names that only the proxy can resolve.
var behindProxy = map[string]string{"far.example.com": "203.0.113.10"}
