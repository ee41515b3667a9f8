package bucket

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/minio/minio-go/v7"
)

var (
	errNotS3    = errors.New("the server does not answer as S3 does; correct AWS_ENDPOINT_URL")
	errDisorder = errors.New("the server's listing repeats itself or is out of order; use a store that lists names in order, as S3 does")
)

// explain gives a failed request its cause and a remedy. It leaves out the server's message, which may quote the request.
func explain(err error, host string) error {
	if reply, is := errors.AsType[minio.ErrorResponse](err); is {
		if reply.Code == minio.NoSuchKey {
			return fs.ErrNotExist
		}
		return fmt.Errorf("%s answered %d %s; %s", host, reply.StatusCode, reply.Code, remedy(reply))
	}
	if wrapper, is := errors.AsType[*url.Error](err); is {
		err = wrapper.Err
	}
	for _, explained := range []error{ErrTooLarge, errEndless, errNotS3, errDisorder, errPlain, context.Canceled} {
		if errors.Is(err, explained) {
			return err
		}
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return fmt.Errorf("%s is not trusted: %w; name its authority's certificate in AWS_CA_BUNDLE", host, err)
	}
	return fmt.Errorf("no usable answer from %s: %w; check the network, the server and AWS_ENDPOINT_URL", host, err)
}

func remedy(reply minio.ErrorResponse) string {
	switch reply.Code {
	case minio.NoSuchBucket:
		return "make the bucket, or correct the store's URL"
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken":
		return "correct or renew the AWS credentials"
	case "RequestTimeTooSkewed":
		return "set this machine's clock"
	case "AuthorizationHeaderMalformed", "InvalidRegion":
		return "set AWS_REGION to the bucket's region"
	}
	switch {
	case reply.StatusCode/100 == 3:
		return "no redirect is followed, so set AWS_REGION or AWS_ENDPOINT_URL to where the bucket is"
	case reply.StatusCode == http.StatusForbidden:
		return "check the AWS credentials, and that they may list the bucket, and get and put objects below the prefix"
	case reply.StatusCode/100 == 5 || reply.StatusCode == http.StatusTooManyRequests:
		return "the server is in trouble, so try again later"
	}
	return "check AWS_ENDPOINT_URL, AWS_REGION and the store's URL"
}
