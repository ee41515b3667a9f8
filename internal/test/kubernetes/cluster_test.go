//go:build guest

package kubernetes

import (
	"flag"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"clawrun/internal/test/guest"
)

var (
	guestImage = flag.String("guest.image", "", "the directory that internal/test/guest/image.sh has built")
	files      = flag.String("files", "", "a directory with image.tar, pause.tar, and clawrun's programs in bin")
)

const (
	scripts  = "../../../testdata/kubernetes/"
	patience = 10 * time.Minute
)

type cluster struct {
	dir  string
	node *guest.Machine
}

func startCluster(t *testing.T) cluster {
	t.Helper()
	if *guestImage == "" || *files == "" {
		t.Fatal("there is no -guest.image or no -files; run `make test-kubernetes`")
	}
	c, port := cluster{dir: t.TempDir()}, freePort(t)
	background(t, exec.Command(scripts+"control-plane.sh", c.dir, port, freePort(t), freePort(t)))
	await(t, "the control plane's settings", func() bool {
		info, err := os.Stat(c.dir + "/kubeconfig")
		return err == nil && info.Size() > 0
	})
	output(t, exec.Command("sh", "-ec", `mkdir -m 755 "$0/files"; cp -R "$1/." "$2/node.sh" "$2/ctr.sh" "$0/kubeconfig" "$(command -v kubelet)" "$0/files"`, c.dir, *files, scripts))
	var err error
	if c.node, err = guest.New(*guestImage, c.dir, c.dir+"/files"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.node.Cut)
	if err := c.node.Boot(); err != nil {
		t.Fatal(err, c.node.Console())
	}
	background(t, c.node.Forward(port))
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := c.node.Login("root", "journalctl -n 40 -u kubelet -u runtime; tail /var/log/pods/*/*/*").CombinedOutput()
			events, _ := c.command("get", "events").CombinedOutput()
			t.Logf("%s\n%s", log, events)
		}
	})
	c.onNode(t, guest.Suite+"/node.sh")
	await(t, "the node", func() bool { return c.command("wait", "--for=condition=Ready", "node/guest").Run() == nil })
	return c
}

func (c cluster) command(args ...string) *exec.Cmd {
	return exec.Command("kubectl", append([]string{"--kubeconfig", c.dir + "/kubeconfig", "--cache-dir", c.dir + "/cache"}, args...)...)
}

func (c cluster) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return output(t, c.command(args...))
}

func (c cluster) onNode(t *testing.T, line string) string {
	t.Helper()
	return output(t, c.node.Login("root", line))
}

func output(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

func background(t *testing.T, command *exec.Cmd) {
	t.Helper()
	command.Stdout, command.Stderr = os.Stdout, os.Stdout
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
	})
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(4 * time.Second) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
