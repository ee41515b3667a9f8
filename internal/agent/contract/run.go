package contract

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/client"
	"clawrun/internal/policy/secret"
	"clawrun/sandbox/command"
)

const (
	longestOutput = 2000
	// More is kept until it has been masked, so that the cut cannot split a secret from its name.
	longestUnmasked = 32 << 10
)

// Run runs each check as a dry run with no network. base has the workspace, the profile, the run, the directory and the environment.
// An error means that clawrun could not run them.
func (c Contract) Run(ctx context.Context, daemon client.Client, base api.Run) ([]api.CheckResult, error) {
	var results []api.CheckResult
	for i, check := range c.Checks {
		request := base
		request.ID, request.Intent, request.Timeout = api.NewID(), fmt.Sprintf("check %d of a contract", i+1), cmp.Or(check.Timeout, defaultTimeout)
		request.Command = command.Spec{Argv: []string{"bash", "-c", "--", check.Command}, Dir: cmp.Or(base.Command.Dir, base.Workspace), Env: base.Command.Env}
		var output tail
		reply, err := daemon.RunSealed(ctx, request, &output)
		if err != nil {
			// The kind is dropped, since Misused would blame the contract.
			return nil, cmp.Or(context.Cause(ctx), error(api.Fail(api.Failed, "cannot run check %d: %v", i+1, err)))
		}
		result := api.CheckResult{
			Quote: secret.Mask(check.Quote), Command: secret.Mask(check.Command), Status: api.CheckFailed,
			ExitCode: reply.Ran.Code, TimedOut: reply.Ran.TimedOut, Output: output.String(),
		}
		if result.ExitCode == 0 {
			result.Status = api.CheckPassed
		}
		results = append(results, result)
	}
	return results, nil
}

// tail keeps the end of what is written to it.
type tail struct{ last []byte }

func (t *tail) Write(next []byte) (int, error) {
	if t.last = append(t.last, next...); len(t.last) > longestUnmasked {
		t.last = t.last[:copy(t.last, t.last[len(t.last)-longestUnmasked:])]
	}
	return len(next), nil
}

func (t *tail) String() string {
	return ending(secret.Mask(strings.TrimRight(strings.ToValidUTF8(string(t.last), "\uFFFD"), " \r\n")), longestOutput)
}
