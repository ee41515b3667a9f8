package shell

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"clawrun/internal/api"
	"clawrun/sandbox/command"
)

// runWithResult runs a command, and writes what became of it to the --result-file, if there is one.
func (o *runOptions) runWithResult(flags *pflag.FlagSet, spec command.Spec) (int, error) {
	if o.resultFile == "" {
		return o.run(flags, spec)
	}
	// The file is opened first, so that the command cannot put a symlink in its place.
	file, err := os.Create(o.resultFile)
	if err != nil {
		return 0, fmt.Errorf("the command did not run (%w); give --result-file a path that you can write", err)
	}
	code, err := o.run(flags, spec)
	_ = file.Truncate(0) // A live command may have written there. A pipe cannot be truncated, and need not be.
	if unwritten := errors.Join(json.NewEncoder(file).Encode(resultOf(cmp.Or(o.reply, &api.Reply{}), err)), file.Close()); unwritten != nil {
		err = cmp.Or(err, fmt.Errorf("the command ran, but its result could not be written (%w); `clawrun log --all` lists it", unwritten))
	}
	return code, err
}

// resultOf completes the daemon's account of a command, which is missing if the daemon was not reached.
func resultOf(reply *api.Reply, err error) api.Result {
	result := *cmp.Or(reply.Result, &api.Result{})
	result.Holds = append([]api.Hold{}, result.Holds...)
	if err != nil {
		result.Error = api.AsFailure(err)
		result.Status = cmp.Or(map[api.FailureKind]api.ResultStatus{api.Held: api.ResultHeld, api.Denied: api.ResultDenied}[result.Error.Kind], api.ResultFailed)
		return result
	}
	result.Status, result.Operation = api.ResultRan, &reply.Ran.Operation
	if result.Operation.Changes = reply.Changes; reply.Ran.TimedOut {
		result.Status = api.ResultTimedOut
	}
	return result
}
