// Package guest runs the machine that image.sh builds under QEMU's emulation, for tests
// that need systemd or could take a machine down. Its only link is to the host's loopback.
package guest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// Suite is where the guest has the directory that was given to New.
const Suite = "/opt/suite"

const bootPatience = 5 * time.Minute

// Machine is one guest, whose disks last from boot to boot.
type Machine struct {
	// Processor is QEMU's name for it. The plainest is the quickest to emulate, and some agents need more.
	Processor string

	image, dir string
	port       string
	qemu       *exec.Cmd
	off        chan struct{}
}

// New makes a machine's disks in dir: a layer over the image's, and one with a copy of suite.
func New(image, dir, suite string) (*Machine, error) {
	for _, argv := range [][]string{
		{"qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", image + "/disk", dir + "/root"},
		{"/sbin/mke2fs", "-q", "-t", "ext4", "-d", suite, dir + "/suite", "16G"},
	} {
		if output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%s: %w\n%s", argv[0], err, output)
		}
	}
	return &Machine{Processor: "qemu64", image: image, dir: dir}, nil
}

// Boot returns once one can log in.
func (m *Machine) Boot() error {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	m.port = strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	if err := free.Close(); err != nil {
		return err
	}
	// The host outlives a cut, so QEMU need not sync what the guest has flushed.
	m.qemu = exec.Command("nice", "qemu-system-x86_64", "-accel", "tcg", "-cpu", m.Processor, "-m", "3G", "-nodefaults", "-display", "none", "-no-reboot",
		"-kernel", m.image+"/kernel", "-initrd", m.image+"/initrd",
		"-append", "root=/dev/vda console=ttyS0 loglevel=5 systemd.show_status=error panic=-1 mitigations=off",
		"-drive", "if=virtio,cache=unsafe,format=qcow2,file="+m.dir+"/root", "-drive", "if=virtio,cache=unsafe,format=raw,file="+m.dir+"/suite",
		"-chardev", "file,id=console,append=on,path="+m.dir+"/console", "-serial", "chardev:console", "-device", "virtio-rng-pci",
		"-nic", "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:"+m.port+"-:22")
	m.qemu.Stderr, m.qemu.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := m.qemu.Start(); err != nil {
		return err
	}
	m.off = make(chan struct{})
	go func() {
		_ = m.qemu.Wait()
		close(m.off)
	}()
	for deadline := time.After(bootPatience); m.ssh("tester", "true", "-o", "ConnectTimeout=10").Run() != nil; {
		select {
		case <-m.off:
			return errors.New("the guest went off as it booted")
		case <-deadline:
			return errors.New("the guest lets nobody log in")
		case <-time.After(time.Second):
		}
	}
	return nil
}

// Cut takes the power away: what the guest has not written to its disks is lost.
func (m *Machine) Cut() {
	if m.off != nil {
		_ = m.qemu.Process.Kill() // it fails only if the guest is off already
		<-m.off
	}
}

// Login returns a command that runs a line of shell in a new login session of root or tester.
func (m *Machine) Login(user, line string) *exec.Cmd { return m.ssh(user, line) }

func (m *Machine) ssh(user, line string, options ...string) *exec.Cmd {
	return exec.Command("ssh", append(options, "-F", "none", "-i", m.image+"/key", "-o", "IdentitiesOnly=yes", "-o", "BatchMode=yes", "-o", "LogLevel=error",
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "-p", m.port, user+"@127.0.0.1", line)...)
}

// Console returns what the kernel has printed in all boots, warnings and worse.
func (m *Machine) Console() string {
	text, _ := os.ReadFile(m.dir + "/console")
	return string(text)
}

// Forward returns a command that puts a port of the host's loopback on the guest's, for as long as it runs.
func (m *Machine) Forward(port string) *exec.Cmd {
	return m.ssh("root", "sleep infinity", "-o", "ExitOnForwardFailure=yes", "-R", "127.0.0.1:"+port+":127.0.0.1:"+port)
}
