package chain

import (
	"bytes"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/big"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/digitorus/pkcs7"
	"github.com/digitorus/timestamp"

	"clawrun/internal/base/display"
)

const (
	maxToken      = 64 << 10
	maxDepth      = 32
	maxStamp      = maxHead + maxToken
	stampPatience = 10 * time.Second
)

// stamp stores the head with a token for it. Anyone can have a number stamped, so only the head makes the token count against a device.
func (s *sending) stamp(ctx context.Context) error {
	name := numbered(s.device, stamps, s.head.Count)
	object, err := get(ctx, s.bucket, name, maxStamp)
	if err == nil {
		var head stamped
		if head, err = parseStamp(object, s.device, nil); head.Count == s.head.Count && head.text() != s.head.text() {
			return fmt.Errorf("%s is for another chain of this device; see `clawrun fsck --from`", name)
		} else if err == nil && head.Count == s.head.Count {
			return nil
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ErrDamaged) {
		return err
	}
	token, err := requestToken(ctx, s.TimestampURL, s.head.raw)
	if err != nil {
		return fmt.Errorf("the authority of sync.timestamp_url: %s", display.Harmless(cut(err.Error(), 300)))
	}
	return s.bucket.Put(ctx, name, slices.Concat(s.head.raw, token))
}

// requestToken allows plain HTTP, as most authorities have nothing else: it sends only a hash, and the reply is signed.
func requestToken(ctx context.Context, address string, message []byte) ([]byte, error) {
	nonce, err := rand.Int(rand.Reader, new(big.Int).Lsh(big.NewInt(1), 64))
	if err != nil {
		return nil, err
	}
	query, err := timestamp.CreateRequest(bytes.NewReader(message), &timestamp.RequestOptions{Hash: crypto.SHA256, Certificates: true, Nonce: nonce})
	if err != nil {
		return nil, err
	}
	reply, err := post(ctx, address, query)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err // The URL may have a password in it.
	} else if err != nil {
		return nil, err
	}
	token, err := parseToken(timestamp.ParseResponse, reply, message)
	if err != nil {
		return nil, err
	} else if token.Nonce == nil || token.Nonce.Cmp(nonce) != 0 {
		return nil, errors.New("its reply is for another request")
	}
	return token.RawToken, nil
}

func post(ctx context.Context, address string, query []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(query))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/timestamp-query")
	client := http.Client{Timeout: stampPatience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxToken+1))
	if len(reply) > maxToken {
		return nil, fmt.Errorf("its reply is over %d KiB", maxToken>>10)
	}
	return reply, err
}

// parseToken checks that a token is for a message, and signed by the certificate in it.
func parseToken(parse func([]byte) (*timestamp.Timestamp, error), encoded, message []byte) (token *timestamp.Timestamp, err error) {
	defer func() {
		// One hostile token must not end the check of a whole bucket.
		if recover() != nil {
			token, err = nil, damaged("its token is malformed")
		}
	}()
	if !isDER(encoded, maxDepth) {
		return nil, damaged("it has no valid token")
	}
	hash := sha256.Sum256(message)
	switch token, err = parse(encoded); {
	case err != nil:
		return nil, damaged("it has no valid token: %s", display.Harmless(cut(err.Error(), 100)))
	case len(token.Certificates) == 0: // The library checks no signature then.
		return nil, damaged("its token has no certificate")
	case token.HashAlgorithm != crypto.SHA256 || !bytes.Equal(token.HashedMessage, hash[:]):
		return nil, damaged("its token is for something else")
	}
	return token, nil
}

// isDER reports whether each value lies within its parent. The library's BER reader does not check that, and can then take seconds for a kilobyte.
func isDER(encoded []byte, depth int) bool {
	for len(encoded) > 0 {
		var value asn1.RawValue
		rest, err := asn1.Unmarshal(encoded, &value)
		if err != nil || value.IsCompound && (depth == 0 || !isDER(value.Bytes, depth-1)) {
			return false
		}
		encoded = rest
	}
	return true
}

// stamped is a head with the time at which an authority saw it.
type stamped struct {
	signed
	at time.Time
}

// parseStamp returns a stamp's head even with an error, if only the token is at fault. Without roots, it does not check who made the token.
func parseStamp(object []byte, device string, roots *x509.CertPool) (stamped, error) {
	header, encoded, err := parseSigned(object, device)
	if err != nil {
		return stamped{}, err
	} else if header.Lost {
		return stamped{}, damaged("it is not a stamp")
	}
	head := stamped{signed: header}
	token, err := parseToken(timestamp.Parse, encoded, head.raw)
	if err != nil {
		return head, err
	} else if head.at = token.Time; roots == nil {
		return head, nil
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), CurrentTime: token.Time, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageTimeStamping}}
	for _, certificate := range token.Certificates {
		options.Intermediates.AddCert(certificate)
	}
	message, err := pkcs7.Parse(encoded)
	if err == nil {
		err = message.VerifyWithOpts(options)
	}
	if err != nil {
		return head, damaged("its token is not from the given authority: %s", display.Harmless(cut(err.Error(), 160)))
	}
	// x509 takes a certificate that names no use as good for any, and RFC 3161 does not.
	if signer := message.GetOnlySigner(); signer == nil || !slices.Contains(signer.ExtKeyUsage, x509.ExtKeyUsageTimeStamping) {
		return head, damaged("its token's certificate is not for time stamps")
	}
	return head, nil
}
