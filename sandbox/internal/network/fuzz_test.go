package network

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"clawrun/sandbox/reach"
)

func FuzzDNS(f *testing.F) {
	for _, name := range []string{"Allowed.example.", "other.example."} {
		question := dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
		seed, err := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}, Answers: []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: &dnsmessage.AResource{},
		}}}).Pack()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		// Under an allowlist, the answer is made here and nothing is sent.
		n := &Network{Config: Config{Rules: func() reach.Network {
			return reach.Network{Mode: reach.Allowlist, Domains: []string{"allowed.example"}}
		}}}
		n.names.learn("allowed.example", message)
		var reply dnsmessage.Message
		if reply.Unpack(n.answer("udp", message)) == nil && len(reply.Answers) > 0 && plainName(reply.Answers[0].Header.Name) != "allowed.example" {
			t.Fatalf("%v has an address", reply.Answers[0].Header.Name)
		}
		if framed, err := readFramed(bytes.NewReader(message)); err == nil && !bytes.HasPrefix(message[2:], framed) {
			t.Fatal("a frame is not what was sent")
		}
	})
}

// recorded is a connection whose peer has sent all that it will.
type recorded struct {
	net.Conn
	from io.Reader
	to   io.Writer
}

func (r recorded) Read(buffer []byte) (int, error)  { return r.from.Read(buffer) }
func (r recorded) Write(buffer []byte) (int, error) { return r.to.Write(buffer) }

func FuzzTLSGreeting(f *testing.F) {
	var hello bytes.Buffer
	_ = tls.Client(recorded{from: strings.NewReader(""), to: &hello}, &tls.Config{ServerName: "Allowed.example", CurvePreferences: []tls.CurveID{tls.X25519}}).Handshake()
	if name, _ := readServerName(recorded{from: bytes.NewReader(hello.Bytes())}); name != "allowed.example" {
		f.Fatalf("the seed names %q", name)
	}
	f.Add(hello.Bytes())
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		source := bytes.NewReader(sent)
		if _, read := readServerName(recorded{from: source}); !bytes.Equal(read, sent[:len(sent)-source.Len()]) {
			t.Fatal("what would be passed on is not what was read")
		}
	})
}

func FuzzPacketsAndResolvers(f *testing.F) {
	f.Add("\x45\x00\x00\x14\x00\x00\x00\x00\x40\x06" + strings.Repeat("\x00", 30))
	f.Add("nameserver 192.0.2.1\r\nsearch a b\noptions ndots:2")
	f.Fuzz(func(t *testing.T, text string) {
		classify([]byte(text))
		if conf := ResolvConf(text); strings.Contains(conf, "\nnameserver") {
			t.Fatalf("a command is given the host's resolver:\n%s", conf)
		}
	})
}
