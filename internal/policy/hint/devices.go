package hint

import (
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/devices"
)

const (
	// These are how CUDA, ROCm, Vulkan, OpenCL, VA-API and the libraries on them say that they found no GPU.
	noGPU = `(?i)no (cuda|hip|rocm|nvidia|amd|vulkan|opencl)[- ](capable )?(gpu|device|driver)|no (supported |compatible |visible )?gpus? (devices? )?(is |are |was |were )?(found|available|detected)|` +
		`(cuda|gpu) (is )?(not |un)available|(cuda|hip)_?error_?no_?device|cuInit|cuda (driver initialization failed|unknown error)|cuda\.is_available\(\)|` +
		`communicate with the nvidia driver|(initialize|init) nvml|NVML_?Error_?Driver_?Not_?Loaded|HSA_STATUS_ERROR_OUT_OF_RESOURCES|` +
		`failed to detect any valid gpus|CL_DEVICE_NOT_FOUND|no va display found`
	// These programs do nothing without a GPU, and report that on stdout.
	gpuTools = `(^|[\s;&|(/])(nvidia-smi|rocm-smi|amd-smi|rocminfo)($|[\s;&|)])`
	// A write to a missing device tries to make a file, in a /dev that is read-only.
	notOpened = `(?i)no such (file|device)|not (found|exist|present|available)|ENOENT|read-only file system|(cannot|can't|could not|couldn't|unable to|failed to) (open|access|find)`
	forbidden = `(?i)permission denied|EACCES|insufficient permissions`
)

// device explains a device or a GPU that the command missed and the host has.
func (f Failure) device() string {
	if line := f.namedDevice(); line != "" {
		return line
	}
	command := strings.Join(f.Argv, " ")
	runsTool := regexp.MustCompile(gpuTools).MatchString(command) && strings.TrimSpace(f.Errors) == ""
	if !runsTool && f.match(noGPU) == nil || !devices.Host.HasGPU() {
		return ""
	}
	if !f.hasGPU() {
		return f.allowGPU()
	}
	if len(devices.Host.NvidiaSetup()) > 0 {
		return "NVIDIA's driver makes some of its devices on first use, which it cannot do in the sandbox; to make them, the user runs `clawrun allow gpu` again, outside clawrun"
	}
	return ""
}

func (f Failure) hasGPU() bool { return slices.Contains(f.Devices, devices.Host.GPUPatterns()[0]) }

func (f Failure) allowGPU() string {
	return f.allow("the machine's GPU is hidden from commands", api.GrantGPU, "")
}

// namedDevice looks for a device's path in the lines that complain, and then in the command.
func (f Failure) namedDevice() string {
	if !strings.Contains(f.Errors+strings.Join(f.Argv, " "), "/dev/") && !strings.Contains(f.Errors, "KVM") {
		return ""
	}
	missed, refused := regexp.MustCompile(notOpened), regexp.MustCompile(forbidden)
	lines := strings.Split(strings.ReplaceAll(f.Errors, "KVM kernel module", "/dev/kvm"), "\n")
	for _, line := range slices.Backward(lines) {
		if !missed.MatchString(line) && !refused.MatchString(line) {
			continue
		}
		for _, found := range f.mentioned(line) {
			if hint := f.aboutDevice(found, refused.MatchString(line)); hint != "" {
				return hint
			}
		}
	}
	if missed.MatchString(f.Errors) {
		for _, found := range f.mentioned(strings.Join(f.Argv, "\n")) {
			if hint := f.aboutDevice(found, false); hint != "" {
				return hint
			}
		}
	}
	return ""
}

func (f Failure) aboutDevice(found safefs.Resolution, refused bool) string {
	if !devices.Host.NeedsGrant(found) {
		return ""
	}
	// A symlink is offered as it is, since it is the name that lasts.
	name := found.Path
	if len(found.Links) > 0 && resolved(found.Links[0]) == name {
		name = found.Links[0]
	}
	passed := devices.Host.Passes(f.Devices, found.Path)
	switch {
	case passed && refused:
		return display.Word(name) + " is allowed, but commands have only the groups that clawrun's daemon started with; " +
			"if the user can open it outside clawrun, `clawrun stop` there renews them"
	case passed && (name == found.Path || safefs.MatchesAbove(f.Devices, name)):
		return ""
	case devices.Host.IsGPU(found.Path) && devices.Host.HasGPU() && !f.hasGPU():
		return f.allowGPU()
	default:
		return f.allow("the device "+display.Word(name)+" is hidden from commands", api.GrantDevice, name)
	}
}
