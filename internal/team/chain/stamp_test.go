package chain

import (
	"bytes"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/digitorus/timestamp"
)

const authorityConfig = `[tsa]
default_tsa = own
[own]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
`

// authority is the directory of one that `openssl ts` runs.
type authority string

func newAuthority(t *testing.T) (authority, *x509.CertPool) {
	t.Helper()
	a, request := authority(t.TempDir()), "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 "
	a.put(t, "tsa.cnf", []byte(authorityConfig))
	a.put(t, "serial", []byte("01\n"))
	a.openssl(t, request+"-subj /CN=root -keyout ca.key -out ca.pem")
	a.openssl(t, request+"-subj /CN=stamps -keyout tsa.key -out tsa.pem -CA ca.pem -CAkey ca.key -addext extendedKeyUsage=critical,timeStamping")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(a.openssl(t, "x509 -in ca.pem"))
	return a, roots
}

func (a authority) put(t *testing.T, name string, data []byte) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(string(a), name), data, 0o600); err != nil {
		t.Error(err)
	}
}

func (a authority) openssl(t *testing.T, args string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.Command("openssl", strings.Fields(args)...)
	command.Dir, command.Stderr = string(a), &stderr
	output, err := command.Output()
	if err != nil {
		t.Errorf("openssl %s: %v\n%s", args, err, &stderr)
	}
	return output
}

func (a authority) reply(t *testing.T, query []byte) []byte {
	t.Helper()
	a.put(t, "query", query)
	return a.openssl(t, "ts -reply -config tsa.cnf -queryfile query")
}

// sendStamped sends with an authority on the loopback, which answers as told.
func sendStamped(t *testing.T, w *Writer, m *memory, answer func(query []byte) []byte) Sent {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		query, _ := io.ReadAll(r.Body)
		reply := answer(query)
		if reply == nil {
			out.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = out.Write(reply)
	}))
	defer server.Close()
	sent, err := w.Send(t.Context(), m, Target{URL: testURL, TimestampURL: server.URL})
	must(t, err)
	return sent
}

func TestAStampAnchorsTheHead(t *testing.T) {
	a, roots := newAuthority(t)
	m, w, asked := newMemory(), openAt(t, t.TempDir(), "ann"), 0
	grow(t, w, m, 2)
	early := m.clone()
	must(t, w.Append(next(w, 3), nil))
	for range 2 {
		if sent := sendStamped(t, w, m, func(query []byte) []byte { asked++; return a.reply(t, query) }); !sent.Stamped || asked != 1 {
			t.Fatalf("asked %d times: %+v", asked, sent)
		}
	}
	checked := check(t, Checker{Bucket: m, Authorities: roots})
	if wantProblems(t, checked, ""); !checked.StampsVerified || checked.Devices[0].StampedRecords != 5 || checked.Devices[0].StampedAt.IsZero() {
		t.Errorf("%+v", checked)
	}
	name := numbered(w.device, stamps, 5)
	token := m.objects[name][len(w.head.raw):]
	a.put(t, "head", w.head.raw)
	a.put(t, "token", token)
	a.openssl(t, "ts -verify -data head -token_in -in token -CAfile ca.pem")

	_, strangers := newAuthority(t)
	wantProblems(t, check(t, Checker{Bucket: m, Authorities: strangers}), "stamp")
	m.objects[numbered(w.device, stamps, 2)] = slices.Concat(early.objects[headName(w.device)], token)
	wantProblems(t, check(t, Checker{Bucket: m}), "stamp")
	early.objects[name] = m.objects[name]
	wantProblems(t, check(t, Checker{Bucket: early}), "cut ann 2+3")
}

func TestAFailingAuthorityLosesNoSync(t *testing.T) {
	a, _ := newAuthority(t)
	altered := func(alter func(*timestamp.Request)) func([]byte) []byte {
		return func(query []byte) []byte {
			request, _ := timestamp.ParseRequest(query)
			alter(request)
			query, _ = request.Marshal()
			return a.reply(t, query)
		}
	}
	m, w := newMemory(), openAt(t, t.TempDir(), "ann")
	for want, answer := range map[string]func([]byte) []byte{
		"status 503":      func([]byte) []byte { return nil },
		"over 64 KiB":     func([]byte) []byte { return make([]byte, 1<<20) },
		"no valid token":  func(query []byte) []byte { reply := a.reply(t, query); reply[len(reply)-1] ^= 1; return reply },
		"another request": altered(func(r *timestamp.Request) { r.Nonce.Lsh(r.Nonce, 1) }),
		"something else":  altered(func(r *timestamp.Request) { r.HashedMessage[0] ^= 1 }),
		"no certificate":  altered(func(r *timestamp.Request) { r.Certificates = false }),
	} {
		must(t, w.Append(next(w, 1), nil))
		if sent := sendStamped(t, w, m, answer); sent.Records != 1 || sent.Stamped || !strings.Contains(strings.Join(sent.Warnings, ""), want) {
			t.Errorf("%s: %+v", want, sent)
		}
	}
	sendStamped(t, w, m, func(query []byte) []byte { return a.reply(t, query) })
	if checked := check(t, Checker{Bucket: m}); !checked.OK || checked.StampsVerified || checked.Devices[0].Stamps != 1 {
		t.Errorf("%+v", checked)
	}
}
