package bucket

import "errors"

func openS3(_, _ string, _ func(string) string) (Bucket, error) { return nil, errors.ErrUnsupported }
