// Package sshsig makes and checks SSH signatures with the system's ssh-keygen.
package sshsig

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"clawrun/internal/base/system"
)

// These are the ways in which a signature is refused.
var (
	ErrInvalid    = errors.New("the signature is not valid for this operation")
	ErrNotAllowed = errors.New("the key is not allowed to sign approvals")
)

func keygen(args ...string) (*exec.Cmd, error) {
	program, err := system.Program("ssh-keygen")
	if err != nil {
		return nil, fmt.Errorf("%w; install OpenSSH's client", err)
	}
	return exec.Command(program, args...), nil
}

// Sign signs a text, by way of a file under scratch. That leaves the terminal to ssh-keygen, which may ask for a passphrase, a PIN or a touch.
func Sign(key, namespace, text, scratch string) (string, error) {
	dir, err := os.MkdirTemp(scratch, "signing-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	message := filepath.Join(dir, "hash")
	sign, err := keygen("-q", "-Y", "sign", "-n", namespace, "-f", key, message)
	if err != nil {
		return "", err
	}
	sign.Stdin, sign.Stderr = os.Stdin, os.Stderr
	if err := os.WriteFile(message, []byte(text), 0o600); err != nil {
		return "", err
	}
	if err := sign.Run(); err != nil {
		return "", fmt.Errorf("ssh-keygen: %w", err)
	}
	signature, err := os.ReadFile(message + ".sig")
	return string(signature), err
}

// Signed is a text with its signature.
type Signed struct{ Namespace, Text, Signature string }

// Key checks the signature alone, and returns the fingerprint of the key that made it.
func (s Signed) Key() (string, error) {
	output, err := s.run(nil, ErrInvalid, "check-novalidate", "-n", s.Namespace)
	return regexp.MustCompile(`SHA256:\S+`).FindString(output), err
}

// Signer returns the principal under which the content of an allowed_signers file admits the signature at a time.
func (s Signed) Signer(signers []byte, at time.Time) (string, error) {
	signers, when := clean(signers), "-Overify-time="+at.UTC().Format("20060102150405")
	principals, err := s.run(signers, ErrNotAllowed, "find-principals", "-f", "/proc/self/fd/4", when)
	if err != nil {
		return "", err
	}
	for principal := range strings.SplitSeq(strings.TrimSpace(principals), "\n") {
		if _, err = s.run(signers, ErrNotAllowed, "verify", "-f", "/proc/self/fd/4", "-n", s.Namespace, "-I", principal, when); err == nil {
			return principal, nil
		}
	}
	return "", err
}

// run gives ssh-keygen the signature and the signers as descriptors 3 and 4, and returns refusal if it fails.
func (s Signed) run(signers []byte, refusal error, args ...string) (string, error) {
	check, err := keygen(append([]string{"-s", "/proc/self/fd/3", "-Y"}, args...)...)
	if err != nil {
		return "", err
	}
	for _, content := range [][]byte{[]byte(s.Signature), signers} {
		fd, err := unix.MemfdCreate("sshsig", unix.MFD_CLOEXEC)
		if err != nil {
			return "", err
		}
		file := os.NewFile(uintptr(fd), "sshsig")
		defer func() { _ = file.Close() }()
		if _, err := file.WriteAt(content, 0); err != nil {
			return "", err
		}
		check.ExtraFiles = append(check.ExtraFiles, file)
	}
	check.Stdin, check.Env = strings.NewReader(s.Text), []string{"TZ=UTC"}
	output, err := check.Output()
	if _, refused := errors.AsType[*exec.ExitError](err); refused {
		return "", refusal
	}
	return string(output), err
}

// clean undoes what editors add to a file, and gives a principal to a public key that was pasted without one.
func clean(signers []byte) []byte {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), signers); err == nil {
		signers = decoded
	}
	bareKey := regexp.MustCompile(`^(ssh|ecdsa|sk)-\S+\s+AAAA`)
	var cleaned []byte
	for line := range bytes.Lines(signers) {
		if line = bytes.TrimSpace(line); bareKey.Match(line) {
			cleaned = append(cleaned, "user "...)
		}
		cleaned = append(append(cleaned, line...), '\n')
	}
	return cleaned
}
