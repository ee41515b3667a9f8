package bucket

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	attempts = 3
	pageSize = 1000
	// largestReply bounds all that is not an object. A page of a listing has 1,000 names of at most 1 KiB each.
	largestReply = 8 << 20
)

// s3 is a bucket in an S3-compatible store.
type s3 struct {
	client   minio.Core
	endpoint *url.URL
	bucket   string
	prefix   string
	keys     *keyring
	patience time.Duration
}

func openS3(name, prefix string, getenv func(string) string) (Bucket, error) {
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, errors.New("the store's URL does not start with a bucket's name; write s3://BUCKET/PREFIX, and put the server's address in AWS_ENDPOINT_URL")
	}
	prefix, err := folderPrefix(prefix)
	if err != nil {
		return nil, fmt.Errorf("the store's prefix is not a plain path: %w", err)
	}
	aws, err := loadAWS(getenv)
	if err != nil {
		return nil, err
	}
	s := &s3{bucket: name, prefix: prefix, patience: 10 * time.Second}
	if s.endpoint, err = aws.endpoint("s3"); err != nil {
		return nil, err
	} else if s.endpoint.Path != "" {
		return nil, errors.New("the S3 endpoint cannot have a path; put the bucket and its prefix in the store's URL")
	}
	transport, err := newTransport(aws)
	if err != nil {
		return nil, err
	}
	if s.keys, err = findKeys(aws, transport); err != nil {
		return nil, err
	}
	region := aws.region()
	if region == "" && !s3utils.IsAmazonEndpoint(*s.endpoint) { // Amazon's own tells a bucket's region.
		region = "us-east-1"
	}
	s.client.Client, err = minio.New(s.endpoint.Host, &minio.Options{
		Creds: credentials.New(s.keys), Secure: s.endpoint.Scheme == "https", Region: region, Transport: transport, MaxRetries: attempts,
	})
	if err != nil {
		return nil, fmt.Errorf("the S3 endpoint cannot be used: %w; correct AWS_ENDPOINT_URL", err)
	}
	s.client.SetS3EnableDualstack(false) // Firewalls and private endpoints know the plain names.
	return s, nil
}

// do runs one call with fresh keys, with replies of at most limit bytes, and explains its failure.
func (s *s3) do(ctx context.Context, verb, name string, limit int64, work func(context.Context, *call) error) error {
	ctx, c := startCall(ctx, limit, s.patience)
	defer c.cancel(nil)
	err := s.keys.refresh(ctx)
	if err == nil {
		if err = work(ctx, c); ctx.Err() != nil && err != nil {
			err = context.Cause(ctx)
		}
		if err == nil {
			return nil
		}
		err = explain(err, s.endpoint.Host)
	}
	return s.keys.conceal(fmt.Errorf("cannot %s s3://%s/%s%s: %w", verb, s.bucket, s.prefix, name, err))
}

func (s *s3) Put(ctx context.Context, name string, data []byte) error {
	if err := checkName(name); err != nil {
		return err
	}
	// A bucket with Object Lock insists on the MD5 sum.
	weak, strong := md5.Sum(data), sha256.Sum256(data)
	return s.do(ctx, "write", name, largestReply, func(ctx context.Context, _ *call) error {
		info, err := s.client.PutObject(ctx, s.bucket, s.prefix+name, bytes.NewReader(data), int64(len(data)),
			base64.StdEncoding.EncodeToString(weak[:]), hex.EncodeToString(strong[:]), minio.PutObjectOptions{DisableContentSha256: true})
		if err == nil && info.ETag == "" {
			return errNotS3
		}
		return err
	})
}

func (s *s3) Get(ctx context.Context, name string, limit int64) (data []byte, err error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	err = s.do(ctx, "read", name, max(limit, largestReply), func(ctx context.Context, _ *call) error {
		body, info, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+name, minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer func() { _ = body.Close() }() // It was only read.
		data, err = readAtMost(body, info.Size, limit)
		return err
	})
	return data, err
}

func (s *s3) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	err := s.do(ctx, "remove", name, largestReply, func(ctx context.Context, _ *call) error {
		return s.client.RemoveObject(ctx, s.bucket, s.prefix+name, minio.RemoveObjectOptions{})
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s *s3) List(ctx context.Context, folder, after string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		prefix, err := folderPrefix(folder)
		if err == nil {
			err = s.do(ctx, "list", prefix, largestReply, func(ctx context.Context, c *call) error { return s.list(ctx, c, prefix, after, yield) })
		}
		if err != nil {
			yield(Object{}, err)
		}
	}
}

func (s *s3) list(ctx context.Context, c *call, prefix, after string, yield func(Object, error) bool) error {
	options := minio.ListObjectsOptions{Prefix: s.prefix + prefix, Recursive: true, MaxKeys: pageSize}
	if after > prefix {
		options.StartAfter = s.prefix + after
	}
	c.listing = true
	left, last := mostListed, ""
	// A full page is continued by its last name, since some stores' continuation tokens lose the rest.
	for seen := pageSize; seen == pageSize; {
		seen = 0
		for info := range s.client.ListObjectsIter(ctx, s.bucket, options) {
			name, below := strings.CutPrefix(info.Key, s.prefix)
			switch left--; {
			case info.Err != nil:
				return info.Err
			case left < 0:
				return errEndless
			case !below || !strings.HasPrefix(name, prefix) || !validName(name) || name <= after:
			case !follows(name, last):
				return errDisorder
			case !yield(Object{name, info.Size, info.ETag}, nil):
				return nil
			default:
				last, c.requests = name, 0
			}
			if seen++; seen == pageSize {
				options.StartAfter = info.Key
				break
			}
		}
	}
	return ctx.Err() // The library ends a cancelled listing as if it were whole.
}

// follows reports whether a name comes later in a listing. Some stores sort each folder by itself, which puts a/b before a-b.
func follows(name, last string) bool {
	return name > last || strings.ReplaceAll(name, "/", "\x00") > strings.ReplaceAll(last, "/", "\x00")
}
