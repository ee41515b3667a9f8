package access

import (
	"clawrun/internal/api"
	"clawrun/sandbox/reach"
)

// connectAgent adds a whole agent's model to what its profile reaches.
func (p *Plan) connectAgent(own api.AgentNetwork) {
	var models []reach.Service
	for _, address := range own.URLs {
		if service, valid := serviceAt(address); valid {
			models = append(models, service)
		}
	}
	rules, services := p.Sandbox.Network, p.Sandbox.Services
	p.Sandbox.Services = func() []reach.Service { return append(services(), models...) }
	p.Sandbox.Network = func() reach.Network {
		network := rules()
		network.Domains = append(network.Domains, own.Domains...)
		for _, service := range models {
			if service.Host == "localhost" || service.Host == "127.0.0.1" {
				network.HostPorts = append(network.HostPorts, service.Port)
			}
		}
		return network
	}
}
