package browsers

import (
	"testing"

	"clawrun/sandbox/reach"
)

func TestADenialExplainsOnlyItsOwnRequests(t *testing.T) {
	denials := []reach.Denial{
		{Kind: reach.DeniedPort, Target: "8080"}, {Kind: reach.DeniedAddress, Target: "10.0.0.1:80"}, {Kind: reach.DeniedDomain, Target: "cdn.example"},
	}
	for _, c := range []struct {
		url, target string
		certain     bool
	}{
		{"ws://localhost:8080/", "8080", true},
		{"http://10.0.0.1/", "10.0.0.1:80", true},
		{"https://CDN.example/a.js", "cdn.example", true},
		{"http://intranet.example/", "10.0.0.1:80", false},
		{"http://10.0.0.2/", "", false},
		{"http://localhost/", "", false},
		{"http://other.example:8080/", "", false},
	} {
		own, certain := denialsOf(c.url, denials)
		var target string
		for _, denial := range own {
			target += denial.Target
		}
		if target != c.target || certain != c.certain {
			t.Errorf("%s is explained by %v, certain: %v", c.url, own, certain)
		}
	}
}
