// Package keys describes the credentials that commands can use and never see: their variables, their hosts, and where their values are.
package keys

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

// Key is what a grant of a key, or of github, stands for.
type Key struct {
	api.Grant
	// Variables are those in which commands get a placeholder. The value is looked for in the same order.
	Variables []string
	// Services are those that the value may be sent to.
	Services []reach.Service
}

// Of returns the keys among grants.
func Of(granted []api.Grant) (found []Key) {
	for _, grant := range granted {
		if grant.Kind == api.GrantGitHub {
			found = append(found, ofGitHub(grant))
		}
		if grant.Kind == api.GrantKey {
			key := Key{Grant: grant, Variables: api.KeyPreset(grant.Value).Variables(), Services: []reach.Service{serviceAt(grant.Host)}}
			if key.Variables == nil {
				key.Variables = []string{grant.Value}
			}
			found = append(found, key)
		}
	}
	return found
}

func ofGitHub(grant api.Grant) Key {
	service := serviceAt(grant.Value)
	key := Key{Grant: grant, Variables: []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}, Services: []reach.Service{service}}
	if service.Host == api.PresetGitHub.Host() {
		key.Variables = api.PresetGitHub.Variables()
	}
	if _, err := netip.ParseAddr(service.Host); err != nil && service.Host != localhost {
		for _, below := range []string{"api.", "uploads."} {
			key.Services = append(key.Services, reach.Service{Host: below + service.Host, Port: service.Port})
		}
	}
	return key
}

// Name returns the name of the key's variable, or of its preset.
func (k Key) Name() string {
	if k.Kind == api.GrantGitHub {
		return string(api.PresetGitHub)
	}
	return k.Value
}

// IsNPM reports whether the key is npm's.
func (k Key) IsNPM() bool { return api.KeyPreset(k.Name()) == api.PresetNPM }

// Call returns the brokered call that fetches the value, or nil if the key has no such source.
func (k Key) Call() *api.BrokeredCall {
	if k.From != "" {
		return &api.BrokeredCall{Kind: api.GrantKey, From: k.From}
	} else if k.Kind == api.GrantGitHub {
		host, _ := api.ParseHost(k.Value)
		return &api.BrokeredCall{Kind: api.GrantGitHub, Host: host}
	}
	return nil
}

const (
	localhost = "localhost"
	httpsPort = 443
)

func serviceAt(written string) reach.Service {
	host, _ := api.ParseHost(written)
	port, _ := strconv.ParseUint(host.Port, 10, 16)
	return reach.Service{Host: strings.TrimSuffix(host.Name, "."), Port: cmp.Or(uint16(port), httpsPort)}
}

// CleanHost returns HOST[:PORT] as a grant keeps it. An error continues a sentence that starts with the host.
func CleanHost(written string) (string, error) {
	rest, plain := strings.CutPrefix(strings.TrimSuffix(strings.ToLower(written), "/"), "http://")
	host, valid := api.ParseHost(strings.TrimPrefix(rest, "https://"))
	port, err := strconv.ParseUint(cmp.Or(host.Port, "443"), 10, 16)
	if !valid || host.User != "" || err != nil || port == 0 {
		return "", errors.New("is not one host; write it like api.example.com, api.example.com:8443 or localhost:3000, with no path")
	}
	address, err := netip.ParseAddr(host.Name)
	switch local := strings.TrimSuffix(host.Name, ".") == localhost || address == netip.IPv6Loopback() || host.Name == "127.0.0.1"; {
	case local && (host.Port == "" || strings.HasPrefix(rest, "https://")):
		return "", errors.New("needs a port, and is reached by plain HTTP; write it like localhost:3000")
	case local:
		return net.JoinHostPort(localhost, strconv.FormatUint(port, 10)), nil
	case plain:
		return "", errors.New("is plain HTTP, by which a key goes only to localhost; name a host that has HTTPS")
	case err == nil:
		return "", errors.New("is an address; write the name that the server's certificate has")
	}
	name, err := profiles.Domain(host.Name)
	if err != nil || port == httpsPort {
		return name, err
	}
	return net.JoinHostPort(name, strconv.FormatUint(port, 10)), nil
}
