package docker

import (
	"encoding/json"
	"io"
	"net/netip"
)

// LoopbackPorts reads an engine's answer to GET /containers/json, and returns the TCP ports that are published on the host's loopback.
func LoopbackPorts(answer io.Reader) (ports []uint16, err error) {
	var containers []struct {
		Ports []struct {
			IP, Type   string
			PublicPort uint16
		}
	}
	if err := json.NewDecoder(answer).Decode(&containers); err != nil {
		return nil, err
	}
	for _, container := range containers {
		for _, port := range container.Ports {
			address, _ := netip.ParseAddr(port.IP) // Podman leaves it empty for all addresses.
			if port.Type == "tcp" && port.PublicPort != 0 && (port.IP == "" || address.IsUnspecified() || address.IsLoopback()) {
				ports = append(ports, port.PublicPort)
			}
		}
	}
	return ports, nil
}
