package access

import (
	"slices"

	"clawrun/internal/api"
	"clawrun/sandbox/reach"
)

// connectAgent adds a whole agent's model to what its profile reaches.
func (p *Plan) connectAgent(own api.AgentNetwork) {
	models, proxies, ofProfile := servicesAt(own.URLs), servicesAt(own.Proxies), p.Sandbox.Network
	p.Sandbox.Network = func() reach.Network {
		rules := ofProfile()
		if rules.Mode == reach.None {
			rules = reach.Network{Mode: reach.Allowlist, Gated: rules.Gated} // No grant holds in that mode, so the list has only the model.
		}
		rules.Domains, rules.Endpoints, rules.Proxies = slices.Concat(rules.Domains, own.Domains), slices.Concat(rules.Endpoints, models), proxies
		return rules
	}
}

func servicesAt(addresses []string) (found []reach.Service) {
	for _, address := range addresses {
		if service, valid := serviceAt(address); valid {
			found = append(found, service)
		}
	}
	return found
}
