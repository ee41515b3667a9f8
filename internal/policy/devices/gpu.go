package devices

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"clawrun/internal/base/safefs"
)

var (
	// These are what the drivers open: those of NVIDIA, Mesa, ROCm, WSL, Jetson and Mali.
	gpuDevices = []string{"nvidia*", "dri", "kfd", "dxg", "nvmap", "nvgpu", "nvhost-*gpu", "mali*"}
	// Any one of these can compute. A server's display adapter has only dri/card0.
	processors = []string{"nvidia[0-9]*", "dri/renderD*", "dxg", "nvgpu", "nvhost-gpu", "mali*"}

	vendors = map[string]string{"0x10de": "NVIDIA", "0x1002": "AMD", "0x8086": "Intel"}
)

// GPUSockets are those of the services that NVIDIA's libraries talk to.
var GPUSockets = []string{"/run/nvidia-persistenced/socket", "/run/nvidia-fabricmanager/socket"}

// GPUPatterns returns the paths that a grant of the GPU passes. A * stands for any part of a name.
func (m Machine) GPUPatterns() []string { return m.inDev(gpuDevices) }

// IsGPU reports whether a grant of the GPU passes a device.
func (m Machine) IsGPU(node string) bool { return safefs.MatchesAbove(m.GPUPatterns(), node) }

// HasGPU reports whether the machine has a GPU with a driver.
func (m Machine) HasGPU() bool {
	return len(m.nodes(m.inDev(processors)...)) > 0 || len(m.nvidiaMinors()) > 0
}

// CheckGPU returns why a grant of the GPU would have no effect.
func (m Machine) CheckGPU() error {
	nodes := m.nodes(m.inDev(processors)...)
	if len(nodes) > 0 {
		return checkAccess(nodes)
	}
	if vendor := m.gpuVendor(); vendor != "" {
		return fmt.Errorf("this machine has a GPU from %s, but %s has no device for it; install or load its driver, or if this is a container, start it with the GPU", vendor, m.Dev)
	}
	return errors.New("this machine has no GPU, so there is nothing to allow; for another accelerator, name its device with `clawrun allow device`")
}

// gpuVendor returns the maker of a display controller on the PCI bus, or "".
func (m Machine) gpuVendor() string {
	cards, _ := filepath.Glob(path.Join(m.Sys, "bus/pci/devices/*"))
	for _, card := range cards {
		class, _ := os.ReadFile(path.Join(card, "class"))
		id, _ := os.ReadFile(path.Join(card, "vendor"))
		if vendor := vendors[strings.TrimSpace(string(id))]; vendor != "" && strings.HasPrefix(string(class), "0x03") {
			return vendor
		}
	}
	return ""
}

// nvidiaMinors returns the number of each GPU that NVIDIA's driver has.
func (m Machine) nvidiaMinors() (minors []string) {
	files, _ := filepath.Glob(path.Join(m.Proc, "driver/nvidia/gpus/*/information"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if found := regexp.MustCompile(`(?m)^Device Minor:\s*(\d+)`).FindSubmatch(text); found != nil {
			minors = append(minors, string(found[1]))
		}
	}
	return minors
}

// NvidiaSetup returns the arguments for each call of nvidia-modprobe that would make a device which is missing.
// CUDA makes these calls on first use, but the program is setuid, and so has no power in a sandbox.
func (m Machine) NvidiaSetup() (calls [][]string) {
	missing := func(name string) bool { return !isDevice(path.Join(m.Dev, name)) }
	minors := m.nvidiaMinors()
	if len(minors) == 0 && missing("nvidiactl") || !missing("nvmap") { // A Jetson has no unified memory device.
		return nil
	}
	// A container has only the GPUs that it was given, so others are made only if there is none.
	if missing("nvidiactl") || len(m.nodes(path.Join(m.Dev, "nvidia[0-9]*"))) == 0 {
		const controlMinor = "255"
		for _, minor := range append(minors, controlMinor) {
			calls = append(calls, []string{"-c", minor})
		}
	}
	if missing("nvidia-uvm") {
		calls = append(calls, []string{"-u", "-c", "0"})
	}
	return calls
}
