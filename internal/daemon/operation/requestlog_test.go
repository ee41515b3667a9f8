package operation

import (
	"strings"
	"testing"
	"unicode/utf8"

	"clawrun/internal/api"
	"clawrun/internal/format/exchange"
)

func TestRecordedPathsAreShortMaskedAndHarmless(t *testing.T) {
	token := "ghp_" + strings.Repeat("Zq7", 12)
	for _, path := range []string{"/a/" + token, "/" + strings.Repeat("a", 185) + "/" + token, "/\x1b[2J\xff\n", "/" + strings.Repeat("é", 1<<16)} {
		got := forHistory(exchange.Request{Method: strings.Repeat("M", 999), Host: "h", Path: path}).Name()
		if len(got) > 230 || strings.Contains(got, "Zq7") || strings.ContainsAny(got, "\x1b\n") || !utf8.ValidString(got) {
			t.Errorf("recorded %q", got)
		}
	}
}

func TestAnAgentsModelIsKnownByItsHost(t *testing.T) {
	var request api.Run
	request.Agent = &api.Agent{Network: api.AgentNetwork{
		Domains: []string{"api.model.test", "*.cloud.test"}, URLs: []string{"https://Gateway.test:443/v1", "http://127.0.0.1:11434"},
	}}
	agent := Agent{execution: &execution{Confinement: &Confinement{Request: &request}}}
	for host, want := range map[string]bool{
		"api.model.test": true, "eu.cloud.test": true, "gateway.test": true, "localhost:11434": true,
		"model.test": false, "icloud.test": false, "gateway.test:8443": false, "localhost:3000": false,
	} {
		if agent.isModel(host) != want {
			t.Errorf("%s: want %v", host, want)
		}
	}
}
