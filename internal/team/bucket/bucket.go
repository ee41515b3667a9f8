// Package bucket stores objects by name, in an S3-compatible bucket or a directory.
package bucket

import (
	"context"
	"errors"
	"iter"
)

// Bucket is the objects below one prefix. Names have slashes between their parts. It is safe for concurrent use.
type Bucket interface {
	// Put writes a whole object, or nothing.
	Put(ctx context.Context, name string, data []byte) error
	// Get reads an object of at most limit bytes. One that is missing is fs.ErrNotExist, and a longer one ErrTooLarge.
	Get(ctx context.Context, name string, limit int64) ([]byte, error)
	// List yields the objects below a folder whose names come after a name, or all with "", in the order of their names.
	List(ctx context.Context, folder, after string) iter.Seq2[Object, error]
	Delete(ctx context.Context, name string) error
}

// Object is one entry of a listing.
type Object struct {
	Name string
	Size int64
	// Version changes whenever the content does.
	Version string
}

// ErrTooLarge means that an object is over the size that its reader accepts.
var ErrTooLarge = errors.New("it is too large")

// Open returns the bucket at s3://BUCKET/PREFIX or file:///DIR. getenv has the user's AWS variables and HOME.
func Open(_ string, _ func(string) string) (Bucket, error) { return nil, errors.ErrUnsupported }
