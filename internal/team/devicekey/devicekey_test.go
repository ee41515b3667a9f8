package devicekey

import (
	"bytes"
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"
)

// machine is a scratch home, which is also its state directory and has its agent's socket.
type machine struct {
	*testing.T
	home string
}

func newMachine(t *testing.T) machine {
	t.Helper()
	return machine{t, t.TempDir()}
}

func (m machine) getenv(name string) string {
	return map[string]string{"HOME": m.home, "SSH_AUTH_SOCK": m.home + "/agent"}[name]
}

func (m machine) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m machine) command(program string, args ...string) *exec.Cmd {
	m.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
		m.Skip(err)
	}
	command := exec.Command(program, args...)
	command.Dir, command.Env = m.home, []string{"HOME=" + m.home, "SSH_AUTH_SOCK=" + m.getenv("SSH_AUTH_SOCK")}
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

func (m machine) run(program string, args ...string) string {
	m.Helper()
	said, err := m.command(program, args...).CombinedOutput()
	if err != nil {
		m.Fatalf("%s: %v\n%s", program, err, said)
	}
	return string(said)
}

// serve starts a server, and waits for its socket.
func (m machine) serve(socket, program string, args ...string) (stop func()) {
	m.Helper()
	server := m.command(program, args...)
	m.check(server.Start())
	stop = sync.OnceFunc(func() { _, _, _ = server.Process.Kill(), server.Wait(), os.Remove(socket) })
	m.Cleanup(stop)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("unix", socket); err == nil {
			m.check(conn.Close())
			return stop
		}
	}
	m.Fatalf("%s did not start", program)
	return nil
}

func (m machine) startAgent() (stop func()) {
	return m.serve(m.home+"/agent", "ssh-agent", "-D", "-a", m.home+"/agent")
}

func (m machine) startTPM() (stop func()) {
	return m.serve(m.home+"/tpm", "swtpm", "socket", "--tpm2", "--tpmstate", "dir="+m.home, "--server", "type=unixio,path="+m.home+"/tpm", "--flags", "not-need-init,startup-clear")
}

func (m machine) keygen(name, kind, passphrase string) (fingerprint string) {
	m.run("ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", name)
	return strings.Fields(m.run("ssh-keygen", "-l", "-f", name+".pub"))[1]
}

func signs(signer ssh.Signer) error {
	signature, err := signer.Sign(rand.Reader, []byte("head"))
	if err != nil {
		return err
	}
	return signer.PublicKey().Verify([]byte("head"), signature)
}

// wantKey opens a key that signs, and has the fingerprint.
func (m machine) wantKey(spec, fingerprint string) ssh.Signer {
	m.Helper()
	signer, closer, err := Open(spec, m.home, m.getenv)
	m.check(err)
	m.Cleanup(func() { m.check(closer.Close()) })
	m.check(signs(signer))
	if got := ssh.FingerprintSHA256(signer.PublicKey()); got != fingerprint {
		m.Fatalf("%q is %s, want %s", spec, got, fingerprint)
	}
	return signer
}

func (m machine) refuses(spec, words string) {
	m.Helper()
	if _, _, err := Open(spec, m.home, m.getenv); err == nil || !strings.Contains(err.Error(), words) {
		m.Errorf("%q: got %v, want %q", spec, err, words)
	}
}

// makeTogether has several callers make a key at once, and returns the one that all must get.
func (m machine) makeTogether(spec string) (fingerprint string) {
	m.Helper()
	var group errgroup.Group
	var got [6]string
	for i := range got {
		group.Go(func() error {
			signer, _, err := Open(spec, m.home, m.getenv)
			if err != nil {
				return err
			}
			got[i] = ssh.FingerprintSHA256(signer.PublicKey())
			return signs(signer)
		})
	}
	m.check(group.Wait())
	for _, fingerprint := range got {
		m.wantKey(spec, fingerprint)
	}
	return got[0]
}

func TestOwnKey(t *testing.T) {
	m := newMachine(t)
	fingerprint, name := m.makeTogether(""), filepath.Join(m.home, "team", "device_key")
	if info, err := os.Stat(name); err != nil || info.Mode() != 0o600 {
		t.Errorf("the key's file is %v, %v", info, err)
	}
	if said := m.run("ssh-keygen", "-l", "-f", name); !strings.Contains(said, fingerprint) || !strings.Contains(said, "ED25519") {
		t.Errorf("ssh-keygen reads it as %s", said)
	}
	m.check(os.WriteFile(name, nil, 0o600))
	m.refuses("", "restore it")
}

func TestKeyFiles(t *testing.T) {
	m := newMachine(t)
	fingerprint := m.keygen("key", "ecdsa", "")
	m.wantKey("~/key", fingerprint)
	text, err := os.ReadFile(m.home + "/key")
	m.check(err)
	m.check(os.WriteFile(m.home+"/saved", append([]byte("\ufeff\r\n"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...), 0o600))
	m.wantKey(m.home+"/saved", fingerprint)
	m.refuses("~/locked", `key = "agent:`+m.keygen("locked", "ed25519", "passphrase"))
	m.refuses("~/missing", "no such file")
	m.refuses("key", "not an absolute path")
	m.check(syscall.Mkfifo(m.home+"/fifo", 0o600))
	m.refuses("~/fifo", "not a key file")
}

func TestAgent(t *testing.T) {
	m := newMachine(t)
	fingerprint, rsa := m.keygen("key", "ed25519", ""), m.keygen("rsa", "rsa", "")
	if _, _, err := Open(m.home+"/key.pub", m.home, func(string) string { return "" }); err == nil || !strings.Contains(err.Error(), "SSH_AUTH_SOCK is not set") {
		t.Errorf("without an agent: %v", err)
	}
	m.refuses("agent:"+fingerprint, "cannot reach ssh-agent")
	stop := m.startAgent()
	m.refuses("~/key.pub", "does not have the signing key")
	m.run("ssh-add", "rsa", "key")
	m.wantKey("~/key.pub", fingerprint)
	signer := m.wantKey("agent:"+fingerprint, fingerprint)
	strong, err := m.wantKey("~/rsa.pub", rsa).(ssh.AlgorithmSigner).SignWithAlgorithm(rand.Reader, nil, ssh.KeyAlgoRSASHA512)
	if err != nil || strong.Format != ssh.KeyAlgoRSASHA512 {
		t.Errorf("RSA signs as %v, %v", strong, err)
	}
	stop()
	m.startAgent()
	if err := signs(signer); err == nil || !strings.Contains(err.Error(), "ssh-add") {
		t.Errorf("with an empty agent: %v", err)
	}
	m.run("ssh-add", "key")
	m.check(signs(signer))
}

func TestTPM(t *testing.T) {
	m, other := newMachine(t), newMachine(t)
	const spec = "tpm:~/tpm"
	m.refuses(spec, "cannot open the TPM")
	stop := m.startTPM()
	fingerprint := m.makeTogether(spec)
	signer := m.wantKey(spec, fingerprint)
	if kind := signer.PublicKey().Type(); kind != ssh.KeyAlgoECDSA256 {
		t.Errorf("the key is %s", kind)
	}
	stop()
	if signs(signer) == nil {
		t.Error("the key signs without its TPM")
	}
	m.startTPM()
	m.check(signs(signer))

	other.startTPM()
	m.refuses("tpm:"+other.home+"/tpm", "made by another TPM")
	m.refuses("tpm:~/team/tpm_key", "neither a device nor a socket")
	m.wantKey(spec, fingerprint)
	m.check(os.WriteFile(m.home+"/team/tpm_key", []byte("{}"), 0o600))
	m.refuses(spec, "damaged")
}
