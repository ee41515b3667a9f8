package intercept

import (
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

func (c *connection) scheme() string {
	if c.Plain {
		return "http"
	}
	return "https"
}

// name is the service as history and messages show it.
func (c *connection) name() string {
	return strings.TrimSuffix(net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), ":443")
}

// addressed reports whether all that a request says of its host names the service.
// A server that has many names would otherwise hand the request, and its key, to another.
func (c *connection) addressed(r *http.Request) bool {
	if r.URL.Opaque != "" || r.URL.Scheme != "" && r.URL.Scheme != c.scheme() {
		return false
	}
	for _, authority := range append([]string{r.Host, r.URL.Host}, r.Header["Host"]...) {
		if authority != "" && !c.isService(authority) {
			return false
		}
	}
	return true
}

func (c *connection) isService(authority string) bool {
	u := url.URL{Host: authority}
	host, port := strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), u.Port()
	if port == "" {
		port = "443"
		if c.Plain {
			port = "80"
		}
	}
	return port == strconv.Itoa(int(c.Port)) && (host == c.Host || isLoopback(host) && isLoopback(c.Host))
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
