package trust

import (
	"bytes"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func newAuthority(t *testing.T) *Authority {
	t.Helper()
	authority, err := NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	return authority
}

func TestCertificateHoldsForItsHostAlone(t *testing.T) {
	authority, roots := newAuthority(t), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(authority.PEM()))
	for _, name := range []string{"api.example.com", "API.Example.com.", "203.0.113.10", "2001:db8::10", strings.Repeat("long-label.", 10) + "test"} {
		made, err := authority.Certificate(name)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := made.Leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: roots, CurrentTime: time.Now().Add(-day)}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if made.Leaf.VerifyHostname("other.example.com") == nil || made.Leaf.IsCA {
			t.Errorf("the certificate of %s holds for more", name)
		}
		if len(made.Leaf.SubjectKeyId) == 0 || !bytes.Equal(made.Leaf.AuthorityKeyId, authority.certificate.SubjectKeyId) {
			t.Errorf("the certificate of %s lacks a key identifier", name)
		}
		if again, _ := authority.Certificate(name); again != made {
			t.Errorf("the certificate of %s was made twice", name)
		}
		made.Leaf.NotAfter = time.Now().Add(time.Hour)
		if renewed, _ := authority.Certificate(name); renewed == made {
			t.Errorf("the certificate of %s was kept close to its end", name)
		}
	}
	for _, name := range []string{"", ".", "*.example.com", "bücher.example"} {
		if _, err := authority.Certificate(name); err == nil {
			t.Errorf("%q got a certificate", name)
		}
	}
}

func TestReadKeepsOnlyCertificatesAndSeesChanges(t *testing.T) {
	var bundles Bundles
	first, second, name := newAuthority(t).PEM(), newAuthority(t).PEM(), filepath.Join(t.TempDir(), "own.pem")
	for content, want := range map[string]string{
		first: first,
		"\ufeff" + strings.ReplaceAll(second+"\n# A note\n"+first, "\n", "\r\n"):                     second + first,
		"-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n" + strings.TrimSpace(second): second,
		"password": "",
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			if got := bundles.Read(name).PEM; got != want {
				t.Errorf("%q gave %q", content, got)
			}
			time.Sleep(25 * time.Millisecond) // Only a file that has settled is remembered.
		}
	}
}
