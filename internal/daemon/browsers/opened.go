package browsers

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

// withRules returns the opened services that have a rule. Nothing serves the browser's connections, so it
// is refused those. It has no placeholders, so it reaches a host that has only a key as it would any other.
func withRules(opened []reach.Service, rules []profiles.Rule) []reach.Service {
	return slices.DeleteFunc(slices.Clone(opened), func(service reach.Service) bool {
		return !slices.ContainsFunc(rules, func(rule profiles.Rule) bool {
			host, port, err := net.SplitHostPort(rule.Host)
			if err != nil {
				host, port = strings.Trim(rule.Host, "[]"), "443"
			}
			return strings.EqualFold(strings.TrimSuffix(host, "."), service.Host) && port == strconv.Itoa(int(service.Port))
		})
	})
}
