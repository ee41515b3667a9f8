// Package bucket stores objects by name, in an S3-compatible bucket or a directory.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Bucket is the objects below one prefix. Names have slashes between their parts. It is safe for concurrent use.
type Bucket interface {
	// Put writes a whole object, or nothing.
	Put(ctx context.Context, name string, data []byte) error
	// Get reads an object of at most limit bytes. One that is missing is fs.ErrNotExist, and a longer one ErrTooLarge.
	Get(ctx context.Context, name string, limit int64) ([]byte, error)
	// List yields the objects below a folder whose names come after a name, or all with "", in the order of their names.
	// The names are whole, as Get takes them, and so is after. What Put could not have named is left out.
	List(ctx context.Context, folder, after string) iter.Seq2[Object, error]
	// Delete removes an object. One that is missing is no error.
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

// These bound what a listing of a hostile bucket can cost.
const (
	mostListed  = 2_000_000
	mostParts   = 8
	longestPart = 255
)

var errEndless = fmt.Errorf("it lists more than %d entries; remove those that do not belong there", mostListed)

// Open returns the bucket at s3://BUCKET/PREFIX or file:///DIR. getenv has the user's AWS variables and HOME.
// It does not reach the store. A store that is absent fails each call, and never with fs.ErrNotExist.
func Open(address string, getenv func(string) string) (Bucket, error) {
	// No error quotes the address, which may hold a password.
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Opaque != "" || u.Scheme != "s3" && u.Scheme != "file":
		return nil, errors.New("the store's URL must be s3://BUCKET/PREFIX or file:///DIR")
	case u.User != nil:
		return nil, errors.New("the store's URL cannot hold credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")
	case strings.ContainsAny(address, "?#"):
		return nil, errors.New("the store's URL takes no options; set AWS_ENDPOINT_URL and AWS_REGION instead, and write a ? or # in a name as %3F or %23")
	case u.Scheme == "s3":
		return openS3(u.Host, strings.Trim(u.Path, "/"), getenv)
	case u.Host != "" && u.Host != "localhost" || !path.IsAbs(u.Path):
		return nil, errors.New("a directory's URL has three slashes and an absolute path, as in file:///srv/record")
	}
	return directory(path.Clean(u.Path)), nil
}

// validName reports whether a name means the same in every store. Names that start with a dot are kept for unfinished writes.
func validName(name string) bool {
	parts := strings.Split(name, "/")
	for _, part := range parts {
		if part == "" || part[0] == '.' || len(part) > longestPart {
			return false
		}
	}
	return len(parts) <= mostParts && utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) || r == '\\' })
}

func checkName(name string) error {
	if !validName(name) {
		return fmt.Errorf("%.100q cannot be the name of an object", name)
	}
	return nil
}

// folderPrefix returns what the names below a folder start with.
func folderPrefix(folder string) (string, error) {
	if folder == "" {
		return "", nil
	}
	folder = strings.TrimSuffix(folder, "/")
	return folder + "/", checkName(folder)
}

// readAtMost reads an object that claims a size, which may be untrue.
func readAtMost(from io.Reader, size, limit int64) ([]byte, error) {
	if size <= limit {
		data, err := io.ReadAll(io.LimitReader(from, max(limit, limit+1)))
		if err != nil {
			return nil, err
		} else if int64(len(data)) <= limit {
			return data, nil
		}
	}
	return nil, fmt.Errorf("%w (the limit is %d bytes)", ErrTooLarge, limit)
}
