package e2e

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// startLab runs testdata/lab/lab, and returns the PID that inlab wants as $LAB.
func startLab(t reporter, dir string) (pid string, stop func()) {
	t.Helper()
	var stderr bytes.Buffer
	lab := exec.Command(filepath.Join(binDir(), "lab"), dir)
	lab.Env, lab.Stderr = environment(dir), &stderr
	stdin, noStdin := lab.StdinPipe()
	stdout, noStdout := lab.StdoutPipe()
	err := errors.Join(noStdin, noStdout, lab.Start())
	if err == nil {
		pid, err = bufio.NewReader(stdout).ReadString('\n')
	}
	if err != nil {
		t.Fatalf("start the lab: %v, %v\n%s", err, lab.Wait(), &stderr)
	}
	return strings.TrimSpace(pid), func() { _, _ = stdin.Close(), lab.Wait() }
}

// The lab's names. The test certificate is valid for example.com and its subdomains.
var labNames = map[string]string{
	"example.com.": "203.0.113.10", "www.example.com.": "203.0.113.10", "git.example.com.": "203.0.113.10", "six.example.com.": "2001:db8::10",
	"api.example.com.": "203.0.113.10", "proxy.example.com.": "10.9.0.20",
	"other.test.": "203.0.113.66", "mirror.test.": "10.9.0.20", "intranet.example.com.": "10.9.0.10",
	"metadata.example.com.": "169.254.169.254", "rebound.example.com.": "127.0.0.1",
}

// servePeer is the helper netpeer HOST-PID: DNS, a UDP echo, HTTP, HTTPS and a proxy (port 3128) on
// every address of the lab's internet. It notes what arrives in lab.log, and its PID in lab.peer.
func servePeer(args []string) error {
	log, err := os.OpenFile("lab.log", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	secure := httptest.NewUnstartedServer(peerHandler(log))
	secure.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	if secure.Listener, err = net.Listen("tcp", ":443"); err != nil {
		return err
	}
	secure.StartTLS()
	plain, noHTTP := net.Listen("tcp", ":80")
	proxy, noProxy := net.Listen("tcp", ":3128")
	resolver, noDNS := net.ListenPacket("udp", "10.9.0.53:53")
	echo, noEcho := net.ListenPacket("udp", "203.0.113.10:7")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	if err := errors.Join(noHTTP, noProxy, noDNS, noEcho, os.WriteFile("lab.pem", certificate, 0o644), os.WriteFile("lab.peer", fmt.Append(nil, os.Getpid()), 0o644)); err != nil {
		return err
	}
	go func() { _ = http.Serve(plain, peerHandler(log)) }()
	go func() { _ = http.Serve(proxy, companyProxy(log)) }()
	go answerEach(echo, func(datagram []byte) []byte { return datagram })
	go answerEach(resolver, func(query []byte) []byte { return resolve(query, log) })
	fmt.Println(args[0])
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func answerEach(conn net.PacketConn, answer func([]byte) []byte) {
	for buffer := make([]byte, 1<<16); ; {
		size, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		_, _ = conn.WriteTo(answer(buffer[:size]), from)
	}
}

func resolve(query []byte, log io.Writer) []byte {
	var message dnsmessage.Message
	if message.Unpack(query) != nil || len(message.Questions) != 1 {
		return nil
	}
	question := message.Questions[0]
	fmt.Fprintln(log, "dns", question.Name)
	message.Response, message.RecursionAvailable, message.Additionals = true, true, nil
	header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
	switch address, err := netip.ParseAddr(labNames[question.Name.String()]); {
	case err != nil:
		message.RCode = dnsmessage.RCodeNameError
	case address.Is4() && question.Type == dnsmessage.TypeA:
		message.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: address.As4()}}}
	case address.Is6() && question.Type == dnsmessage.TypeAAAA:
		message.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AAAAResource{AAAA: address.As16()}}}
	}
	answer, _ := message.Pack()
	return answer
}

func peerHandler(log io.Writer) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("/", http.FileServer(http.Dir("www")))
	routes.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "reached", r.Context().Value(http.LocalAddrContextKey))
	})
	routes.HandleFunc("/zeros/{mebibytes}", func(w http.ResponseWriter, r *http.Request) {
		count, _ := strconv.Atoi(r.PathValue("mebibytes"))
		w.Header().Set("Content-Length", strconv.Itoa(count<<20))
		for block := make([]byte, 1<<20); count > 0; count-- {
			_, _ = w.Write(block)
		}
	})
	routes.HandleFunc("/count", func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprintln(w, size)
	})
	addPages(routes, log)
	addAPI(routes, log)
	routes.HandleFunc("/git/", func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "lab-token" {
			w.Header().Set("WWW-Authenticate", `Basic realm="lab"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		root, _ := filepath.Abs("www")
		env := []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=tester"}
		(&cgi.Handler{Path: "/usr/bin/git", Args: []string{"http-backend"}, Root: "/git", Env: env}).ServeHTTP(w, r)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(log, "http", r.Context().Value(http.LocalAddrContextKey), r.URL.Path)
		routes.ServeHTTP(w, r)
	})
}
