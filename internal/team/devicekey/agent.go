package devicekey

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// patience is how long an agent or a TPM may take. It leaves a person time to confirm.
const patience = 30 * time.Second

// agentSigner signs with a key that ssh-agent holds.
type agentSigner struct {
	socket string
	public ssh.PublicKey
}

func dial(socket string) (net.Conn, error) {
	conn, err := net.DialTimeout("unix", socket, patience)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(patience)) // It fails only once closed.
	return conn, nil
}

func (s *agentSigner) withAgent(work func(agent.ExtendedAgent) error) error {
	conn, err := dial(s.socket)
	if err != nil {
		return fmt.Errorf("cannot reach ssh-agent, which has the signing key: %w; start it, and set SSH_AUTH_SOCK", err)
	}
	defer func() { _ = conn.Close() }() // The answer has been read.
	return work(agent.NewClient(conn))
}

func agentKey(fingerprint string, getenv func(string) string) (ssh.Signer, error) {
	s := &agentSigner{socket: getenv("SSH_AUTH_SOCK")}
	if s.socket == "" {
		return nil, errors.New("the signing key is in ssh-agent, but SSH_AUTH_SOCK is not set; start an agent, and load the key with ssh-add")
	}
	fingerprint = "SHA256:" + strings.TrimPrefix(fingerprint, "SHA256:")
	return s, s.withAgent(func(client agent.ExtendedAgent) error {
		keys, err := client.List()
		if err != nil {
			return fmt.Errorf("ssh-agent does not list its keys: %w; check SSH_AUTH_SOCK with ssh-add -l", err)
		}
		for _, key := range keys {
			if ssh.FingerprintSHA256(key) == fingerprint {
				s.public, err = ssh.ParsePublicKey(key.Blob)
				return err
			}
		}
		return fmt.Errorf("ssh-agent does not have the signing key %q; load it with ssh-add, or take a fingerprint from ssh-add -l", fingerprint)
	})
}

func (s *agentSigner) PublicKey() ssh.PublicKey { return s.public }

func (s *agentSigner) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return s.SignWithAlgorithm(random, data, "")
}

func (s *agentSigner) SignWithAlgorithm(_ io.Reader, data []byte, algorithm string) (signature *ssh.Signature, err error) {
	flags := map[string]agent.SignatureFlags{ssh.KeyAlgoRSASHA256: agent.SignatureFlagRsaSha256, ssh.KeyAlgoRSASHA512: agent.SignatureFlagRsaSha512}[algorithm]
	err = s.withAgent(func(client agent.ExtendedAgent) error {
		if signature, err = client.SignWithFlags(s.public, data, flags); err != nil {
			return fmt.Errorf("ssh-agent did not sign with %s: %w; unlock it, or load the key again with ssh-add", ssh.FingerprintSHA256(s.public), err)
		} else if algorithm != "" && signature.Format != algorithm {
			return fmt.Errorf("ssh-agent cannot sign with %s; use an ed25519 key", algorithm)
		}
		return nil
	})
	return signature, err
}
