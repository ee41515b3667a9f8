package operation

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"clawrun/internal/base/display"
	"clawrun/internal/format/exchange"
	"clawrun/internal/policy/secret"
	"clawrun/sandbox/reach"
)

// lastBytes is how long a command's last operation waits for what the command sent just before it ended.
const lastBytes = 250 * time.Millisecond

// noteOpening follows a connection whose requests are seen. The result is called when it has ended.
func (c *execution) noteOpening(service reach.Service) (ended func()) {
	if net.ParseIP(service.Host).IsLoopback() {
		service.Host = "localhost" // Its contact has this name.
	}
	return c.contacts.requests.Open(net.JoinHostPort(service.Host, strconv.Itoa(int(service.Port))))
}

// recordRequest keeps a request for the command's next operation.
func (c *execution) recordRequest(request exchange.Request) func(int, exchange.Stop) {
	if c.agent != nil && c.agent.isModel(request.Host) {
		return func(int, exchange.Stop) {}
	}
	return c.contacts.requests.Begin(forHistory(request))
}

// TakeRequests returns the requests that no operation has been given yet.
func (c *execution) TakeRequests() exchange.List { return c.contacts.requests.Take() }

// forHistory returns a request with its texts short, masked and safe to print.
func forHistory(r exchange.Request) exchange.Request {
	// A secret that the final cut would go through must be whole when it is masked.
	const longestMethod, longestPath, longestMasked = 20, 200, 4096
	r.Method, r.Host = display.Clip(display.Harmless(r.Method), longestMethod), display.Clip(display.Harmless(r.Host), longestPath)
	r.Path = display.Clip(display.Harmless(secret.Mask(r.Path[:min(len(r.Path), longestMasked)])), longestPath)
	return r
}

// isModel reports whether HOST[:PORT] serves the agent's model. It is called all the time, and an undo must not stop to ask about that.
func (a *Agent) isModel(host string) bool {
	own, asked := a.Request.Agent.Network, url.URL{Host: host}
	return slices.ContainsFunc(own.Domains, func(domain string) bool {
		parent, wild := strings.CutPrefix(domain, "*.")
		return host == parent || wild && strings.HasSuffix(host, "."+parent)
	}) || slices.ContainsFunc(own.URLs, func(address string) bool {
		model, err := url.Parse(address)
		if err != nil || cmp.Or(model.Port(), "443") != cmp.Or(asked.Port(), "443") {
			return false
		}
		return strings.EqualFold(model.Hostname(), asked.Hostname()) || asked.Hostname() == "localhost" && net.ParseIP(model.Hostname()).IsLoopback()
	})
}
