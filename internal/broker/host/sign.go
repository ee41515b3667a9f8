package host

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"

	"clawrun/internal/api"
)

// sign signs only a commit or a tag, since any other text could be a login challenge or a forged message.
func (c brokeredCall) sign() (reply api.BrokerReply, err error) {
	if !regexp.MustCompile(`\A(tree [0-9a-f]{40,64}\n(parent|author) |object [0-9a-f]{40,64}\ntype )`).Match(c.Payload) {
		return reply, errors.New("the signing grant signs git's commits and tags alone; sign anything else outside clawrun")
	}
	var remarks bytes.Buffer
	if c.WithSSH {
		reply.Output, err = c.signWithSSH(&remarks)
	} else {
		gpg := c.shell("exec", cmp.Or(c.gitSetting("gpg.openpgp.program"), c.gitSetting("gpg.program"), "gpg"), "--status-fd=2", "-bsau", c.Key)
		gpg.Stdin, gpg.Stderr = bytes.NewReader(c.Payload), &remarks
		reply.Output, err = gpg.Output()
	}
	reply.Remarks = remarks.Bytes()
	return reply, err
}

func (c brokeredCall) signWithSSH(remarks *bytes.Buffer) ([]byte, error) {
	dir, err := os.MkdirTemp("", ".clawrun-sign")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	key, object := c.Key, filepath.Join(dir, "object")
	if c.KeyIsText {
		key = filepath.Join(dir, "key.pub")
		err = os.WriteFile(key, []byte(c.Key), 0o600)
	}
	if err = errors.Join(err, os.WriteFile(object, c.Payload, 0o600)); err == nil {
		signer := c.shell("exec", cmp.Or(c.gitSetting("gpg.ssh.program"), "ssh-keygen"), "-Y", "sign", "-n", "git", "-f", key, object)
		signer.Stderr = remarks
		err = signer.Run()
	}
	if err != nil {
		return nil, err
	}
	return os.ReadFile(object + ".sig")
}
