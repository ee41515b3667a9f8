package devicekey

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"clawrun/internal/base/safefs"
)

const largestKeyFile = 64 << 10

// absolute refuses a relative path, since the daemon and a verb run in different directories.
func absolute(name string, getenv func(string) string) (string, error) {
	if rest, inHome := strings.CutPrefix(name, "~/"); inHome && getenv("HOME") != "" {
		name = filepath.Join(getenv("HOME"), rest)
	}
	if !filepath.IsAbs(name) {
		return "", fmt.Errorf(`the signing key %q is not an absolute path; set key to "/PATH", "~/PATH", "agent:FINGERPRINT", "tpm" or "tpm:/PATH"`, name)
	}
	return name, nil
}

func readKeyFile(name string) ([]byte, error) {
	file, err := safefs.Peek(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	info, err := file.Stat()
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > largestKeyFile {
		return nil, fmt.Errorf("%s is not a key file", name)
	}
	data, err := io.ReadAll(io.LimitReader(file, largestKeyFile))
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// makeOnce writes a private file unless it is there, so that processes that start together get one key.
func makeOnce(name string, content func() ([]byte, error)) error {
	if _, err := os.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	lock, err := safefs.Lock(name+".lock", time.Minute)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }() // It has no content.
	if _, err := os.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	data, err := content()
	if err != nil {
		return err
	} else if err := safefs.WriteDurably(name, data); err != nil {
		return err
	}
	return safefs.SyncDir(filepath.Dir(filepath.Dir(name)))
}

func ownKey(name string, getenv func(string) string) (ssh.Signer, error) {
	err := makeOnce(name, func() ([]byte, error) {
		_, key, err := ed25519.GenerateKey(nil)
		if err != nil {
			return nil, err
		}
		block, err := ssh.MarshalPrivateKey(key, "clawrun")
		if err != nil {
			return nil, err
		}
		return pem.EncodeToMemory(block), nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot make this machine's signing key: %w", err)
	}
	return fileKey(name, getenv)
}

// fileKey reads a private key, or finds in ssh-agent the one whose public half is in the file.
func fileKey(name string, getenv func(string) string) (ssh.Signer, error) {
	data, err := readKeyFile(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the signing key: %w; correct key in [sync], or make one with ssh-keygen", err)
	}
	if public, _, _, _, err := ssh.ParseAuthorizedKey(data); err == nil && !bytes.Contains(data, []byte("PRIVATE KEY-----")) {
		return agentKey(ssh.FingerprintSHA256(public), getenv)
	}
	signer, err := ssh.ParsePrivateKey(bytes.TrimSpace(data))
	if locked, is := errors.AsType[*ssh.PassphraseMissingError](err); is {
		fingerprint := "FINGERPRINT"
		if locked.PublicKey != nil {
			fingerprint = ssh.FingerprintSHA256(locked.PublicKey)
		}
		return nil, fmt.Errorf(`the signing key %s has a passphrase, which a sync cannot ask for; load it with ssh-add, and set key = "agent:%s"`, name, fingerprint)
	} else if err != nil {
		return nil, fmt.Errorf("the signing key %s is not an OpenSSH private key (%w); restore it, or name another with key in [sync]", name, err)
	}
	return signer, nil
}
