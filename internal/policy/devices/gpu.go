package devices

import "errors"

// gpus are the devices of which any one means that the machine has a GPU.
var gpus = []string{"nvidia[0-9]*", "dri/renderD*", "kfd", "dxg"}

// CheckGPU returns why a grant of the GPU would have no effect.
func (m Machine) CheckGPU() error {
	nodes := m.nodes(m.inDev(gpus)...)
	if len(nodes) == 0 {
		return errors.New("this machine has no GPU")
	}
	return checkAccess(nodes)
}
