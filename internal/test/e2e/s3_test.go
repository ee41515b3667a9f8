package e2e

import (
	"errors"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"

	"clawrun/internal/test/s3test"
)

func init() {
	// s3 start starts the script's server, and sets the AWS variables and $BUCKET, which is the URL of an empty bucket.
	scriptCommands["s3"] = positive(1, func(ts *testscript.TestScript, args []string) {
		if args[0] != "start" {
			ts.Fatalf("usage: s3 start")
		}
		server, err := s3test.New(filepath.Join(binDir(), "weed"), filepath.Join(suite, "scratch"))
		if errors.Is(err, s3test.ErrNotInstalled) {
			cannotRun(ts.Value(skipperKey{}).(skipper), "the rest of "+ts.Name()+".txtar", "SeaweedFS, which micromamba fetches")
		}
		ts.Check(err)
		ts.Defer(server.Close)
		ts.Setenv("BUCKET", "s3://"+s3test.Bucket)
		for name, value := range server.Variables() {
			ts.Setenv(name, value)
		}
	})
}
