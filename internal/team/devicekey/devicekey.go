// Package devicekey opens the key with which a machine signs its records: a file, a key in ssh-agent, or one in a TPM.
package devicekey

import (
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Open returns the key that the setting spec names. With "", that is a key which is made once, in team/ in the state directory.
// An agent or a TPM is reached anew for each signature, so the signer outlasts their restarts.
func Open(spec, stateDir string, getenv func(string) string) (ssh.Signer, io.Closer, error) {
	signer, err := open(spec, filepath.Join(stateDir, "team"), getenv)
	if err != nil {
		return nil, nil, err
	}
	return signer, io.NopCloser(nil), nil
}

func open(spec, dir string, getenv func(string) string) (ssh.Signer, error) {
	if spec == "" {
		return ownKey(filepath.Join(dir, "device_key"), getenv)
	} else if fingerprint, is := strings.CutPrefix(spec, "agent:"); is {
		return agentKey(fingerprint, getenv)
	} else if spec == "tpm" {
		spec = "tpm:/dev/tpmrm0"
	}
	name, inTPM := strings.CutPrefix(spec, "tpm:")
	name, err := absolute(name, getenv)
	if err != nil {
		return nil, err
	} else if inTPM {
		return tpmKey(name, filepath.Join(dir, "tpm_key"))
	}
	return fileKey(name, getenv)
}
