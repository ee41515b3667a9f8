package access

import (
	"clawrun/internal/policy/requests"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

func ruledServices(profile profiles.Profile) (services []reach.Service) {
	for _, rule := range profile.Network.Rules {
		services = append(services, requests.ServiceOf(rule))
	}
	return services
}

// admitRuled lets commands reach the services of the profile's own rules. In open mode, a domain would admit its private addresses too.
func admitRuled(network *reach.Network, profile profiles.Profile) {
	for _, rule := range profile.Network.Rules {
		switch service := requests.ServiceOf(rule); {
		case rule.Narrows:
		case service.Host == "localhost":
			network.HostPorts = append(network.HostPorts, service.Port)
		case network.Mode != reach.Allowlist:
		case service.Port == 443:
			network.Domains = append(network.Domains, service.Host)
		default:
			network.Endpoints = append(network.Endpoints, service)
		}
	}
}
