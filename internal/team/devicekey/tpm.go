package devicekey

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"encoding/asn1"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/big"
	"os"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"
	"golang.org/x/crypto/ssh"

	"clawrun/internal/base/safefs"
)

// signingTemplate is a P-256 key that the TPM makes itself, and that cannot be moved to another.
var signingTemplate = tpm2.TPMTPublic{
	Type: tpm2.TPMAlgECC, NameAlg: tpm2.TPMAlgSHA256,
	ObjectAttributes: tpm2.TPMAObject{FixedTPM: true, FixedParent: true, SensitiveDataOrigin: true, UserWithAuth: true, NoDA: true, SignEncrypt: true},
	Parameters: tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{
		CurveID: tpm2.TPMECCNistP256,
		Scheme:  tpm2.TPMTECCScheme{Scheme: tpm2.TPMAlgECDSA, Details: tpm2.NewTPMUAsymScheme(tpm2.TPMAlgECDSA, &tpm2.TPMSSigSchemeECDSA{HashAlg: tpm2.TPMAlgSHA256})},
	}),
}

// wrappedKey is what the key's file holds. Private is encrypted to the TPM's storage key, so nothing is kept in the TPM itself.
type wrappedKey struct {
	Public  []byte `json:"public"`
	Private []byte `json:"private"`
}

// tpmSigner is a crypto.Signer.
type tpmSigner struct {
	device, file string
	wrapped      wrappedKey
	public       *ecdsa.PublicKey
}

func tpmKey(device, file string) (ssh.Signer, error) {
	s := &tpmSigner{device: device, file: file}
	if err := makeOnce(file, s.create); err != nil {
		return nil, err
	}
	data, err := readKeyFile(file)
	if err == nil {
		err = s.decode(data)
	}
	if err != nil {
		return nil, fmt.Errorf("the signing key %s is damaged: %w; restore it, or remove it to make a new key", file, err)
	}
	// The wrong TPM shows now, rather than in the middle of a sync.
	if err := s.withKey(func(transport.TPM, tpm2.NamedHandle) error { return nil }); err != nil {
		return nil, err
	}
	return ssh.NewSignerFromSigner(s)
}

func (s *tpmSigner) decode(data []byte) error {
	if err := json.Unmarshal(data, &s.wrapped); err != nil {
		return err
	}
	public, err := tpm2.Unmarshal[tpm2.TPMTPublic](s.wrapped.Public)
	if err != nil {
		return err
	}
	point, err := public.Unique.ECC()
	if err != nil {
		return err
	} else if len(point.X.Buffer) > 32 || len(point.Y.Buffer) > 32 {
		return errors.New("it is not a P-256 key")
	}
	encoded := [65]byte{4} // A TPM may leave out leading zeros.
	copy(encoded[33-len(point.X.Buffer):], point.X.Buffer)
	copy(encoded[65-len(point.Y.Buffer):], point.Y.Buffer)
	s.public, err = ecdsa.ParseUncompressedPublicKey(elliptic.P256(), encoded[:])
	return err
}

// connect opens a TPM's device, or swtpm's socket. It writes to no other kind of file.
func connect(device string) (conn io.ReadWriteCloser, err error) {
	info, err := os.Stat(device)
	switch {
	case err != nil:
	case info.Mode()&fs.ModeSocket != 0:
		conn, err = dial(device)
	case info.Mode()&fs.ModeCharDevice != 0:
		conn, err = os.OpenFile(device, os.O_RDWR, 0)
	default:
		err = fmt.Errorf("%s is neither a device nor a socket", device)
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("cannot open the TPM: %w; join the group that owns it, which is usually tss, log in again and run `clawrun stop`", err)
	} else if err != nil {
		return nil, fmt.Errorf(`cannot open the TPM: %w; turn it on, name it with key = "tpm:/PATH", or use another kind of key`, err)
	}
	return conn, nil
}

// withParent runs work with the storage key, which a TPM derives anew from its seed each time.
func (s *tpmSigner) withParent(work func(transport.TPM, tpm2.NamedHandle) error) error {
	// swtpm serves one client at a time, and has room for few keys.
	lock, err := safefs.Lock(s.file+".busy", patience)
	if err != nil {
		return fmt.Errorf("cannot take a turn at the TPM: %w; try again", err)
	}
	defer func() { _ = lock.Close() }() // It has no content.
	conn, err := connect(s.device)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // The answers have been read.
	tpm := transport.FromReadWriter(conn)
	parent, err := tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHOwner, InPublic: tpm2.New2B(tpm2.ECCSRKTemplate)}.Execute(tpm)
	if err != nil {
		return fmt.Errorf("the TPM at %s gives no storage key: %w; it must be a started TPM 2.0 with no owner password, or else use another kind of key", s.device, err)
	}
	defer flush(tpm, parent.ObjectHandle)
	return work(tpm, tpm2.NamedHandle{Handle: parent.ObjectHandle, Name: parent.Name})
}

func flush(tpm transport.TPM, handle tpm2.TPMHandle) {
	_, _ = tpm2.FlushContext{FlushHandle: handle}.Execute(tpm) // The kernel flushes what is left, too.
}

func (s *tpmSigner) create() (data []byte, err error) {
	err = s.withParent(func(tpm transport.TPM, parent tpm2.NamedHandle) error {
		made, err := tpm2.Create{ParentHandle: parent, InPublic: tpm2.New2B(signingTemplate)}.Execute(tpm)
		if err != nil {
			return fmt.Errorf("the TPM at %s cannot make a P-256 key: %w; use another kind of key", s.device, err)
		}
		data, err = json.Marshal(wrappedKey{made.OutPublic.Bytes(), made.OutPrivate.Buffer})
		return err
	})
	return data, err
}

func (s *tpmSigner) withKey(work func(transport.TPM, tpm2.NamedHandle) error) error {
	return s.withParent(func(tpm transport.TPM, parent tpm2.NamedHandle) error {
		key, err := tpm2.Load{ParentHandle: parent, InPublic: tpm2.BytesAs2B[tpm2.TPMTPublic](s.wrapped.Public), InPrivate: tpm2.TPM2BPrivate{Buffer: s.wrapped.Private}}.Execute(tpm)
		if errors.Is(err, tpm2.TPMRCIntegrity) {
			return fmt.Errorf("the signing key %s was made by another TPM than %s, or before that was cleared; name its TPM, or remove the file to make a new key", s.file, s.device)
		} else if err != nil {
			return fmt.Errorf("the TPM at %s cannot load %s: %w; try again, or remove the file to make a new key", s.device, s.file, err)
		}
		defer flush(tpm, key.ObjectHandle)
		return work(tpm, tpm2.NamedHandle{Handle: key.ObjectHandle, Name: key.Name})
	})
}

func (s *tpmSigner) Public() crypto.PublicKey { return s.public }

func (s *tpmSigner) Sign(_ io.Reader, digest []byte, _ crypto.SignerOpts) (signature []byte, err error) {
	err = s.withKey(func(tpm transport.TPM, key tpm2.NamedHandle) error {
		signed, err := tpm2.Sign{KeyHandle: key, Digest: tpm2.TPM2BDigest{Buffer: digest}, Validation: tpm2.TPMTTKHashCheck{Tag: tpm2.TPMSTHashCheck}}.Execute(tpm)
		if err != nil {
			return fmt.Errorf("the TPM at %s did not sign: %w; try again", s.device, err)
		}
		pair, err := signed.Signature.Signature.ECDSA()
		if err != nil {
			return err
		}
		signature, err = asn1.Marshal(struct{ R, S *big.Int }{new(big.Int).SetBytes(pair.SignatureR.Buffer), new(big.Int).SetBytes(pair.SignatureS.Buffer)})
		return err
	})
	return signature, err
}
