package access

import (
	"clawrun/internal/api"
	"clawrun/internal/policy/devices"
	"clawrun/internal/policy/grants"
	"clawrun/sandbox/reach"
)

// addDevices adds the granted devices, and with the GPU the sockets of its driver.
func addDevices(files *reach.Files, granted grants.List) {
	files.Devices = granted.Values(api.GrantDevice)
	if granted.Has(api.GrantGPU) {
		files.Devices = append(files.Devices, devices.Host.GPUPatterns()...)
		files.Sockets = append(files.Sockets, devices.GPUSockets...)
	}
}
