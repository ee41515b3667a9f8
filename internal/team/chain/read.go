package chain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"clawrun/internal/team/bucket"
)

// get reads an object, and counts one that is too large as damaged.
func get(ctx context.Context, b bucket.Bucket, name string, limit int64) ([]byte, error) {
	object, err := b.Get(ctx, name, limit)
	if errors.Is(err, bucket.ErrTooLarge) {
		return nil, damaged("it is over the limit of %d KiB", limit>>10)
	}
	return object, err
}

func getHead(ctx context.Context, b bucket.Bucket, name, device string) (signed, error) {
	object, err := get(ctx, b, name, maxHead)
	if err != nil {
		return signed{}, err
	}
	return parseHead(object, device)
}

func getSegment(ctx context.Context, b bucket.Bucket, device string, first uint64) (segment, error) {
	object, err := get(ctx, b, numbered(device, records, first), maxSegment)
	if err != nil {
		return segment{}, err
	}
	return parseSegment(object, device)
}

// named puts an object's name before what is wrong with it. A bucket's own errors have that already.
func named(name string, err error) error {
	if errors.Is(err, ErrDamaged) {
		return fmt.Errorf("%s: %w", name, err)
	}
	return err
}

// ReadHead returns a device's head, with its signature checked. One that is missing is fs.ErrNotExist.
func ReadHead(ctx context.Context, b bucket.Bucket, device string) (Head, error) {
	if !IsDevice(device) {
		return Head{}, damaged("%q is not a device's ID", cut(device, maxID))
	}
	head, err := getHead(ctx, b, headName(device), device)
	return head.Head, named(headName(device), err)
}

// Read visits, in order, each verified segment of a device that follows a head, or all after the zero one.
// It is an error if the bucket's chain no longer leads through that head.
func Read(ctx context.Context, b bucket.Bucket, device string, after Head, visit func(Head, []Record) error) error {
	head, err := ReadHead(ctx, b, device)
	if err != nil {
		return err
	}
	return ReadTo(ctx, b, after, head, visit)
}

// ReadTo is Read for a caller that has the result of ReadHead.
func ReadTo(ctx context.Context, b bucket.Bucket, after, head Head, visit func(Head, []Record) error) error {
	device := head.Device
	if head.Count < after.Count {
		return named(headName(device), damaged("it has gone back from %d records to %d", after.Count, head.Count))
	}
	for after.Count < head.Count {
		decoded, next, err := readNext(ctx, b, device, after)
		if err != nil {
			return named(numbered(device, records, after.Count), err)
		} else if err := visit(next, decoded); err != nil {
			return err
		}
		after = next
	}
	if after.Hash != head.Hash {
		return named(headName(device), damaged("it belongs to another chain than the records that were read"))
	}
	return nil
}

func readNext(ctx context.Context, b bucket.Bucket, device string, after Head) ([]Record, Head, error) {
	s, err := getSegment(ctx, b, device, after.Count)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, Head{}, damaged("it is missing")
	case err != nil:
		return nil, Head{}, err
	case s.First != after.Count:
		return nil, Head{}, damaged("it holds %s", span(s.First, s.Count))
	case s.Previous != after.Hash || after.Key != "" && s.Key != after.Key:
		return nil, Head{}, damaged("it does not continue the records before it")
	}
	decoded, err := s.records()
	return decoded, s.Head, err
}
