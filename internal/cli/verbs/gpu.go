package verbs

import (
	"fmt"
	"os/exec"
	"strings"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/cli/shell"
	"clawrun/internal/policy/devices"
)

// prepareGPU has NVIDIA's driver make its missing devices, and returns why a grant of the GPU would have no effect.
func prepareGPU() error {
	for _, arguments := range devices.Host.NvidiaSetup() {
		if output, err := exec.Command(nvidiaModprobe(), arguments...).CombinedOutput(); err != nil {
			cause := strings.Join(strings.Fields(err.Error()+" "+string(output)), " ")
			shell.Say(fmt.Sprintf("CUDA lacks a device, and nvidia-modprobe could not make it (%s); install that program, and run `sudo nvidia-modprobe %s`",
				display.Harmless(cause), strings.Join(arguments, " ")))
			break
		}
	}
	return devices.Host.CheckGPU()
}

// nvidiaModprobe does not search PATH, which may name a directory that commands can write to.
func nvidiaModprobe() string {
	if local := "/usr/local/bin/nvidia-modprobe"; safefs.FileType(local) != 0 {
		return local
	}
	return "/usr/bin/nvidia-modprobe"
}
