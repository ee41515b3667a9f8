package hint

import (
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/sandbox/reach"
)

func TestABlockedPostgreSQLServerGetsBothOffers(t *testing.T) {
	for denial, want := range map[reach.Denial]string{
		{Kind: reach.DeniedPort, Target: "5432"}:                    "postgres://USER@localhost:5432/NAME",
		{Kind: reach.DeniedAddress, Target: "[fd00::1]:5433"}:       "postgres://USER@[fd00::1]:5433/NAME",
		{Kind: reach.DeniedSocket, Target: "/run/pg/.s.PGSQL.6000"}: "postgres://USER@:6000/NAME?host=%2Frun%2Fpg",
		{Kind: reach.DeniedPort, Target: "6379"}:                    "",
		{Kind: reach.DeniedSocket, Target: "/run/5432"}:             "",
	} {
		line := Failure{Obstacles: api.Obstacles{Denials: []reach.Denial{denial}}}.Line()
		if !strings.Contains(line, "`clawrun allow "+string(denial.Kind)) || !strings.Contains(line, want) || strings.Contains(line, "allow database") != (want != "") {
			t.Errorf("%v gives %q, want an offer of %q", denial, line, want)
		}
	}
}
