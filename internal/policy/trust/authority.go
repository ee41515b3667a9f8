// Package trust has the certificate authority that only commands trust, and reads the authorities that the user trusts.
package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"
)

const (
	day = 24 * time.Hour
	// Certificates start this long ago, so that they survive a clock that is set back.
	backdated         = 2 * day
	authorityLifetime = 3650 * day
	leafLifetime      = 30 * day
	// A wildcard lets a command ask for any number of names.
	mostLeaves = 1024
	// RFC 5280 allows no longer common name.
	longestCommonName = 64
)

// Authority signs the certificates that commands are shown. Its key is never written anywhere.
type Authority struct {
	certificate  *x509.Certificate
	key, leafKey *ecdsa.PrivateKey
	pem          string

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// NewAuthority makes an authority with a new key.
func NewAuthority() (_ *Authority, err error) {
	a := &Authority{leaves: map[string]*tls.Certificate{}}
	if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	if a.leafKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	// Verifiers find an issuer by its name, so no two authorities share one.
	own := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"clawrun"}, CommonName: "clawrun sandbox authority " + rand.Text()[:8]},
		IsCA:    true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	if a.certificate, err = a.sign(own, own, &a.key.PublicKey, authorityLifetime); err != nil {
		return nil, err
	}
	a.pem = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw}))
	return a, nil
}

// PEM returns the authority's own certificate.
func (a *Authority) PEM() string { return a.pem }

// Certificate returns a server's certificate for a name or an address.
func (a *Authority) Certificate(name string) (*tls.Certificate, error) {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	if name == "" || strings.Contains(name, "*") {
		return nil, fmt.Errorf("%q is not the name of a host", name)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if kept := a.leaves[name]; kept != nil && time.Now().After(kept.Leaf.NotBefore) && time.Until(kept.Leaf.NotAfter) > day {
		return kept, nil
	}
	wanted := &x509.Certificate{
		Subject:  pkix.Name{Organization: []string{"clawrun"}},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if len(name) <= longestCommonName {
		wanted.Subject.CommonName = name
	}
	if address := net.ParseIP(name); address != nil {
		wanted.IPAddresses = []net.IP{address}
	} else {
		wanted.DNSNames = []string{name}
	}
	leaf, err := a.sign(wanted, a.certificate, &a.leafKey.PublicKey, leafLifetime)
	if err != nil {
		return nil, fmt.Errorf("make a certificate for %q: %w", name, err)
	}
	if len(a.leaves) >= mostLeaves {
		clear(a.leaves)
	}
	a.leaves[name] = &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: a.leafKey, Leaf: leaf}
	return a.leaves[name], nil
}

// sign adds what strict verifiers, such as Python's since 3.13, want of every certificate.
func (a *Authority) sign(wanted, issuer *x509.Certificate, key *ecdsa.PublicKey, lifetime time.Duration) (*x509.Certificate, error) {
	point, err := key.Bytes()
	if err != nil {
		return nil, err
	}
	identifier, now := sha256.Sum256(point), time.Now()
	wanted.SubjectKeyId, wanted.BasicConstraintsValid = identifier[:20], true
	wanted.NotBefore, wanted.NotAfter = now.Add(-backdated), now.Add(lifetime)
	signed, err := x509.CreateCertificate(rand.Reader, wanted, issuer, key, a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(signed)
}
