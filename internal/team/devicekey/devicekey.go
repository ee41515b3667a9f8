// Package devicekey opens the key with which a machine signs its records: a file, a key in ssh-agent, or one in a TPM.
package devicekey

import (
	"io"
	"path/filepath"

	"golang.org/x/crypto/ssh"
)

// Open returns the key that the setting spec names. With "", that is a key which is made once, in team/ in the state directory.
func Open(spec, stateDir string, getenv func(string) string) (ssh.Signer, io.Closer, error) {
	if spec == "" {
		signer, err := ownKey(filepath.Join(stateDir, "team", "device_key"))
		return signer, io.NopCloser(nil), err
	}
	name, err := absolute(spec, getenv)
	if err != nil {
		return nil, nil, err
	}
	signer, err := fileKey(name)
	return signer, io.NopCloser(nil), err
}
