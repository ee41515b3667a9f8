package operation

import (
	"crypto/tls"
	"crypto/x509"
)

func (*execution) certificate(string) (*tls.Certificate, error) { return nil, nil }

func (*execution) roots() *x509.CertPool { return nil }
