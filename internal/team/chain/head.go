package chain

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// Namespace keeps a chain's signatures from being valid for anything else.
const Namespace = "clawrun-record"

const (
	version  = 1
	maxHead  = 16 << 10
	maxName  = 128
	maxCount = 1e12 - 1 // The names of objects have 12 digits.
)

// ErrDamaged is wrapped by every error about what a bucket holds, as opposed to a failure to reach it.
var ErrDamaged = errors.New("the record is damaged")

var errSignature = damaged("its signature is not valid")

type damage string

func (d damage) Error() string      { return string(d) }
func (damage) Is(target error) bool { return target == ErrDamaged }

func damaged(format string, args ...any) error { return damage(fmt.Sprintf(format, args...)) }

// Head is a machine's signed word on how long its chain is. It is the header of its latest segment.
type Head struct {
	// Device is the machine's ID, and Name what people call it.
	Device string `json:"device"`
	Name   string `json:"name"`
	// Key is its public key, as in authorized_keys.
	Key string `json:"key"`
	// The segment has the records from First up to Count, which are numbered from 0. Hash stands for all up to there.
	First  uint64    `json:"first"`
	Count  uint64    `json:"count"`
	Hash   string    `json:"hash"`
	Signed time.Time `json:"signed"`
}

// header is the first line of a segment.
type header struct {
	Version int `json:"clawrun_record"`
	Head
	Nonce string `json:"nonce"`
	// Previous is the Hash of the segment before, or empty.
	Previous string `json:"previous"`
	// Index and Body are the SHA-256 of the segment's other parts. A loss notice has neither.
	Index string `json:"index,omitempty"`
	Body  string `json:"body,omitempty"`
	// Lost makes this a notice that the bucket had lost the records from First up to Count.
	Lost bool `json:"lost,omitempty"`
}

// signed is a header whose signature has been made or checked. raw is its two lines.
type signed struct {
	header
	raw []byte
}

// envelope is OpenSSH's SSHSIG, so that `ssh-keygen -Y` can check a header too.
type envelope struct {
	Magic                     [6]byte
	Version                   uint32
	Key                       []byte
	Namespace, Reserved, Hash string
	Signature                 []byte
}

func wrap(key ssh.PublicKey, signature *ssh.Signature) []byte {
	blob := ssh.Marshal(envelope{[6]byte([]byte("SSHSIG")), 1, key.Marshal(), Namespace, "", "sha512", ssh.Marshal(signature)})
	return base64.StdEncoding.AppendEncode(nil, blob)
}

func toSign(line []byte) []byte {
	hash := sha512.Sum512(line)
	return append([]byte("SSHSIG"), ssh.Marshal(struct{ Namespace, Reserved, Algorithm, Hash string }{Namespace, "", "sha512", string(hash[:])})...)
}

func sign(h header, signer ssh.Signer) (signed, error) {
	line, err := json.Marshal(h)
	if err != nil {
		return signed{}, err
	}
	line = append(line, '\n')
	var signature *ssh.Signature
	if rsa, ok := signer.(ssh.AlgorithmSigner); ok && strings.HasPrefix(signer.PublicKey().Type(), ssh.KeyAlgoRSA) {
		signature, err = rsa.SignWithAlgorithm(rand.Reader, toSign(line), ssh.KeyAlgoRSASHA512)
	} else {
		signature, err = signer.Sign(rand.Reader, toSign(line))
	}
	if err != nil {
		return signed{}, fmt.Errorf("cannot sign with the device's key: %w", err)
	}
	// A bad signature would stay in the chain for good, so it is checked at once.
	made, _, err := parseSigned(append(append(line, wrap(signer.PublicKey(), signature)...), '\n'), h.Device)
	if err != nil {
		return signed{}, fmt.Errorf("the device's key cannot sign a record (%w); use an Ed25519, ECDSA or RSA key", err)
	}
	return made, nil
}

// parseSigned checks the two lines at the start of an object, and returns what follows them.
func parseSigned(object []byte, device string) (_ signed, rest []byte, _ error) {
	lines := bytes.SplitAfterN(object[:min(len(object), maxHead)], []byte("\n"), 3)
	var marked struct {
		Version int `json:"clawrun_record"`
	}
	if len(lines) < 3 || json.Unmarshal(lines[0], &marked) != nil || marked.Version < 1 {
		return signed{}, nil, damaged("it does not start with a signed header")
	} else if marked.Version > version {
		return signed{}, nil, damaged("it claims format %d, and this clawrun reads format %d; upgrade clawrun", marked.Version, version)
	}
	var h header
	if json.Unmarshal(lines[0], &h) != nil {
		return signed{}, nil, damaged("its header cannot be read")
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(h.Key))
	if err != nil || keyText(key) != h.Key || !verify(key, lines[0], bytes.TrimSuffix(lines[1], []byte("\n"))) {
		return signed{}, nil, errSignature
	}
	switch {
	case h.Device != device || deviceID(h.Key, h.Nonce) != device:
		return signed{}, nil, damaged("it was not signed by this device")
	case h.First >= h.Count || h.Count > maxCount || len(h.Name) > 2*maxName || !isHex(h.Hash, 64) || !h.Lost && h.Count-h.First > maxRecords:
		return signed{}, nil, damaged("its header has a value out of range")
	}
	size := len(lines[0]) + len(lines[1])
	return signed{h, bytes.Clone(object[:size])}, object[size:], nil
}

// parseHead checks an object that is a segment's header and nothing else.
func parseHead(object []byte, device string) (signed, error) {
	head, rest, err := parseSigned(object, device)
	if err == nil && (len(rest) > 0 || head.Lost) {
		return signed{}, damaged("it is not a head")
	}
	return head, err
}

func verify(key ssh.PublicKey, line, encoded []byte) bool {
	blob, err := base64.StdEncoding.AppendDecode(nil, encoded)
	var outer envelope
	var signature ssh.Signature
	return err == nil && ssh.Unmarshal(blob, &outer) == nil && ssh.Unmarshal(outer.Signature, &signature) == nil &&
		bytes.Equal(wrap(key, &signature), encoded) &&
		signature.Format != ssh.KeyAlgoRSA && signature.Format != "ssh-dss" && // These two hash with SHA-1.
		key.Verify(toSign(line), &signature) == nil
}

// text returns the line that was signed. Two headers are compared by it, since anyone can give an ECDSA signature a second form.
func (s signed) text() string { return string(s.raw[:bytes.IndexByte(s.raw, '\n')+1]) }

func keyText(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func deviceID(key, nonce string) string { return digest([]byte(key + "\n" + nonce))[:16] }

// IsDevice reports whether a name has the form of a device's ID.
func IsDevice(name string) bool { return isHex(name, 16) }

func isHex(text string, digits int) bool {
	return len(text) == digits && strings.Trim(text, "0123456789abcdef") == ""
}

func digest(data []byte) string {
	hash := sha256.Sum256(data)
	return hex.EncodeToString(hash[:])
}
