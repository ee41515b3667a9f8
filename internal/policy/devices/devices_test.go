package devices

import (
	"reflect"
	"strings"
	"testing"

	"clawrun/internal/base/fixture"
)

func machineWith(t *testing.T, script string) Machine {
	t.Helper()
	dir := t.TempDir()
	fixture.Shell(t, dir, "mkdir dev sys proc; "+script)
	return Machine{Dev: dir + "/dev", Sys: dir + "/sys", Proc: dir + "/proc"}
}

func TestAMissingGPUIsToldFromAMissingDriver(t *testing.T) {
	card := func(class, vendor string) string {
		return "card=sys/bus/pci/devices/0000:01:00.0; mkdir -p $card; echo " + class + " >$card/class; echo " + vendor + " >$card/vendor"
	}
	for script, want := range map[string]string{
		"true":                     "has no GPU",
		card("0x030000", "0x1234"): "has no GPU",
		card("0x020000", "0x8086"): "has no GPU",
		card("0x030200", "0x10de"): "a GPU from NVIDIA",
		card("0x038000", "0x1002"): "a GPU from AMD",
	} {
		if err := machineWith(t, script).CheckGPU(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %q: got %v, want %q", script, err, want)
		}
	}
}

func TestNvidiaDevicesAreMadeForEachGPUOfTheDriver(t *testing.T) {
	if calls := machineWith(t, "true").NvidiaSetup(); calls != nil {
		t.Errorf("without the driver: got %q", calls)
	}
	machine := machineWith(t, `for n in 0 3; do
		mkdir -p proc/driver/nvidia/gpus/$n; printf 'Model: \t Card\nDevice Minor: \t %s\n' $n >proc/driver/nvidia/gpus/$n/information
	done`)
	want := [][]string{{"-c", "0"}, {"-c", "3"}, {"-c", "255"}, {"-u", "-c", "0"}}
	if calls := machine.NvidiaSetup(); !reflect.DeepEqual(calls, want) || !machine.HasGPU() {
		t.Errorf("got %q, want %q and a GPU", calls, want)
	}
}

func TestWaysOut(t *testing.T) {
	for name, want := range map[string]string{
		"mem": "memory", "cpu/0/msr": "memory", "nvme0": "disk", "sg1": "disk", "uinput": "type into", "input/event3": "what the user types",
		"tty2": "terminals", "vcsa1": "terminals", "video0": "camera", "snd/pcmC0D0c": "microphone", "bus/usb/001/004": "USB", "tpmrm0": "TPM",
		"kvm": "", "ttyUSB0": "", "ttyS0": "", "nvidia0": "", "dri/renderD128": "", "net/tun": "", "fuse": "", "sgx_enclave": "", "": "",
	} {
		if got := effectOf([]string{name}); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestTheKernelsNameForADevice(t *testing.T) {
	machine := machineWith(t, `mkdir -p sys/dev/char/1:1; printf 'MAJOR=1\nMINOR=1\nDEVNAME=mem\n' >sys/dev/char/1:1/uevent`)
	if known, unknown := machine.kernelName(1<<8|1), machine.kernelName(1<<8|2); known != "mem" || unknown != "" {
		t.Errorf("got %q and %q", known, unknown)
	}
}
