// Package fleet reads every machine's records from a team's bucket, through a local cache.
package fleet

import (
	"context"
	"errors"

	"clawrun/internal/config/statedir"
	"clawrun/internal/team/bucket"
	"clawrun/internal/team/chain"
)

// Fleet is the verified records of one bucket.
type Fleet struct {
	Bucket bucket.Bucket
}

// Open brings the cache of the bucket at a URL up to date. getenv has the user's AWS variables and HOME.
func Open(_ context.Context, _ statedir.Dir, _ string, _ func(string) string) (*Fleet, error) {
	return nil, errors.ErrUnsupported
}

// Close lets other readers have the cache.
func (*Fleet) Close() error { return nil }

// Warnings has a few lines on the devices that are damaged. What was verified of them is still read.
func (*Fleet) Warnings() []string { return nil }

// Device returns the head of the machine with a name, an ID or the start of one.
func (*Fleet) Device(_ string) (chain.Head, error) { return chain.Head{}, errors.ErrUnsupported }

// Find returns the latest record of the operation whose ID has a prefix, on one device if that is not "".
func (*Fleet) Find(_, _ string) (chain.Record, error) { return chain.Record{}, errors.ErrUnsupported }
