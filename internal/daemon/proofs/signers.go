package proofs

import (
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/base/sshsig"
	"clawrun/profiles"
	"clawrun/snapshot"
)

func signed(proof *snapshot.Proof) sshsig.Signed {
	return sshsig.Signed{Namespace: api.SignatureNamespace, Text: proof.Hash, Signature: proof.Signature}
}

// verify checks a new signature, and notes whose it is.
func (g Gate) verify(c claim, proof *snapshot.Proof) error {
	lists, err := g.readSigners(c)
	if err != nil {
		return err
	}
	if proof.Key, err = signed(proof).Key(); err != nil {
		return api.Fail(api.Denied, "%s: %v; run `%s --key FILE` again", c.outcome, err, c.retry)
	}
	proof.Signers = c.signers()
	for i, list := range lists {
		if proof.Signer, err = signed(proof).Signer(list, time.Now()); err != nil {
			return api.Fail(api.Denied, "%s: %v (%s); use a key that %s lists for the namespace %s, or have that file's owner add this key",
				c.outcome, err, proof.Key, display.Word(proof.Signers[i]), api.SignatureNamespace)
		}
	}
	return nil
}

// readSigners returns the content of each file of signers, provided that no command could have written it.
func (g Gate) readSigners(c claim) (lists [][]byte, _ error) {
	writable := g.writable(c)
	for _, name := range c.signers() {
		way := safefs.Resolve(name, safefs.FileType)
		if way.DependsOn(writable) {
			return nil, api.Fail(api.Denied, "%s: commands could write %s, so it cannot say who may sign; keep a real file outside every workspace, writable path and /tmp, and name it as approval.signers",
				c.outcome, display.Word(name))
		}
		list, err := readRegular(way.Path)
		if err != nil {
			return nil, api.Fail(api.Denied, "%s: cannot read the signers (%v); put your public key in %s", c.outcome, err, display.Word(name))
		}
		lists = append(lists, list)
	}
	return lists, nil
}

func readRegular(name string) ([]byte, error) {
	if kind := safefs.FileType(safefs.Resolve(name, safefs.FileType).Path); kind != 0 && kind != unix.S_IFREG {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return os.ReadFile(name)
}

// writable returns the places where the writes of some workspace's commands reach the real files unasked.
func (g Gate) writable(c claim) []string {
	found := map[string]bool{c.op.Workspace: true, "/tmp": !safefs.Within(c.home, "/tmp")}
	for op := range g.Store.Operations() {
		found[op.Workspace] = true
	}
	for _, grant := range g.Grants.All() {
		found[grant.Value] = found[grant.Value] || grant.Writable
	}
	files := c.profile.Filesystem
	written := files.Writable
	if files.RealCaches {
		written = slices.Concat(written, files.Caches, files.Prefixes)
	}
	for _, dir := range (profiles.Places{Home: c.home, Workspace: c.op.Workspace, Getenv: os.Getenv}).Expand(written) {
		found[safefs.Resolve(dir, safefs.FileType).Path] = true
	}
	var dirs []string
	for dir, isWritable := range found {
		if isWritable && dir != "" {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
