package operation

import (
	"net/http"

	"clawrun/internal/daemon/intercept"
	"clawrun/sandbox/reach"
)

func (*execution) judgeRequest(reach.Service, *http.Request) intercept.Verdict {
	return intercept.Verdict{}
}
