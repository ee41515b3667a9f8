// Package chain writes, reads and verifies one machine's signed records in a bucket.
package chain

import (
	"context"
	"errors"
	"time"

	"golang.org/x/crypto/ssh"

	"clawrun/internal/api"
	"clawrun/internal/team/bucket"
)

// Record is an operation in one of its states. A later record with the same ID replaces it.
type Record struct {
	// Time is when it came to that state.
	Time time.Time `json:"time"`
	// Operation has the first of its changes.
	Operation api.Operation `json:"operation"`
	// Digest stands for a held operation's exact changes, and is what a lead signs.
	Digest string `json:"digest,omitempty"`
	// Contents is the SHA-256 of its patch, in hex, if that was sent.
	Contents string `json:"contents,omitempty"`
}

// Head is a machine's signed word on how long its chain is. It is the header of its latest segment.
type Head struct {
	// Device is the machine's ID, and Name what people call it.
	Device, Name string
	// Key is its public key, as in authorized_keys.
	Key string
	// The segment has the records from First up to Count, which are numbered from 0. Hash stands for all up to there.
	First, Count uint64
	Hash         string
	Signed       time.Time
}

// Writer appends to this machine's chain. Whatever a crash interrupts, nothing is lost, and no two segments get one number.
type Writer struct{}

// OpenWriter locks the local state in dir, and makes the device's ID the first time.
func OpenWriter(_, _ string, _ ssh.Signer) (*Writer, error) { return nil, errors.ErrUnsupported }

// Head returns the head of all that has been appended, and Cursor what came with the last of it.
func (*Writer) Head() Head { return Head{} }

// Cursor returns what came with the last Append.
func (*Writer) Cursor() []byte { return nil }

// Append signs records into local segments, together with the caller's own note of how far it has read. It needs no network.
func (*Writer) Append(_ []Record, _ []byte) error { return errors.ErrUnsupported }

// Send uploads what the bucket lacks, then the head, witnesses some neighbours and, with a URL, has the head stamped. It returns how many records it sent.
func (*Writer) Send(_ context.Context, _ bucket.Bucket, _ string) (int, error) {
	return 0, errors.ErrUnsupported
}

// Close releases the lock.
func (*Writer) Close() error { return nil }

// ReadHead returns a device's head, with its signature checked.
func ReadHead(_ context.Context, _ bucket.Bucket, _ string) (Head, error) {
	return Head{}, errors.ErrUnsupported
}

// Read visits, in order, each verified segment of a device that follows a head, or all after the zero one.
func Read(_ context.Context, _ bucket.Bucket, _ string, _ Head, _ func(Head, []Record) error) error {
	return errors.ErrUnsupported
}
