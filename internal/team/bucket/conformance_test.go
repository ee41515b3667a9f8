package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"clawrun/internal/test/s3test"
)

type variables map[string]string

func (v variables) get(name string) string { return v[name] }

func open(t *testing.T, address string, env variables) Bucket {
	t.Helper()
	b, err := Open(address, env.get)
	check(t, err)
	return b
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// refused checks that an error has each of the words, and does not pass for a missing object.
func refused(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("got %v, want a refusal with %q", err, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
}

func names(ctx context.Context, b Bucket, folder, after string) (found []string, _ error) {
	for object, err := range b.List(ctx, folder, after) {
		if err != nil {
			return found, err
		}
		found = append(found, object.Name)
	}
	return found, nil
}

func wantNames(t *testing.T, b Bucket, folder, after string, want ...string) {
	t.Helper()
	if got, err := names(t.Context(), b, folder, after); err != nil || !slices.Equal(got, want) {
		t.Fatalf("List(%q, %q) = %q, %v; want %q", folder, after, got, err, want)
	}
}

func TestDirectoryConforms(t *testing.T) {
	conforms(t, func(t *testing.T) Bucket {
		t.Helper()
		return open(t, "file://"+t.TempDir(), nil)
	})
}

func TestS3Conforms(t *testing.T) {
	server := s3test.Start(t)
	conforms(t, func(t *testing.T) Bucket {
		t.Helper()
		return open(t, "s3://"+s3test.Bucket+"/"+t.Name(), server.Variables())
	})
	t.Run("refusals", func(t *testing.T) {
		env := variables(server.Variables())
		_, err := open(t, "s3://absent", env).Get(t.Context(), "a", 1)
		refused(t, err, "NoSuchBucket", "make the bucket")
		env["AWS_SECRET_ACCESS_KEY"] = "wrong"
		refused(t, open(t, "s3://"+s3test.Bucket, env).Put(t.Context(), "a", nil), "403", "credentials")
	})
}

func conforms(t *testing.T, fresh func(*testing.T) Bucket) {
	t.Helper()
	for name, test := range map[string]func(*testing.T, Bucket){
		"objects": testObjects, "names": testNames, "versions": testVersions, "listings": testListings, "pages": testPages, "writers": testWriters, "cancelled": testCancelled,
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
	}
}

func testObjects(t *testing.T, b Bucket) {
	t.Helper()
	ctx := t.Context()
	for _, size := range []int64{0, 1, 9 << 20} {
		data := bytes.Repeat([]byte{'x'}, int(size))
		check(t, b.Put(ctx, "a/b", data))
		for _, limit := range []int64{size, math.MaxInt64} {
			if got, err := b.Get(ctx, "a/b", limit); err != nil || !bytes.Equal(got, data) {
				t.Fatalf("got %d of %d bytes: %v", len(got), size, err)
			}
		}
		if _, err := b.Get(ctx, "a/b", size-1); !errors.Is(err, ErrTooLarge) {
			t.Fatalf("got %v for %d bytes, over the limit", err, size)
		}
	}
	for _, name := range []string{"a/b", "a/b", "never/made"} {
		check(t, b.Delete(ctx, name))
		if _, err := b.Get(ctx, name, 1); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("got %v for the missing %s", err, name)
		}
	}
	wantNames(t, b, "", "")
}

func testNames(t *testing.T, b Bucket) {
	t.Helper()
	for _, name := range []string{"", "..", "../a", "a/../../b", "/a", "a/", "a//b", ".a", "a\x00", "a\x1b[2J", `a\b`, "\xff", strings.Repeat("a", 256)} {
		_, err := b.Get(t.Context(), name, 1)
		for _, err := range []error{err, b.Put(t.Context(), name, nil), b.Delete(t.Context(), name)} {
			refused(t, err, "cannot be the name")
		}
	}
	_, err := names(t.Context(), b, "..", "")
	refused(t, err, "cannot be the name")
	const odd = "a b/é+%2F&?#<=>"
	check(t, b.Put(t.Context(), odd, nil))
	wantNames(t, b, "a b", "", odd)
}

func testVersions(t *testing.T, b Bucket) {
	t.Helper()
	seen := map[string]bool{}
	for i := range 10 {
		check(t, b.Put(t.Context(), "heads/a", []byte{byte(i)}))
		for range 2 {
			for object, err := range b.List(t.Context(), "heads", "") {
				check(t, err)
				seen[object.Version] = true
				if object.Size != 1 || len(seen) != i+1 {
					t.Fatalf("write %d is listed as %+v, among %v", i, object, seen)
				}
			}
		}
	}
	if len(seen) != 10 {
		t.Fatalf("ten writes have the versions %v", seen)
	}
}

func testListings(t *testing.T, b Bucket) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	folder := func() (name string) {
		for range random.IntN(3) {
			name += []string{"a/", "ab/", "c/"}[random.IntN(3)]
		}
		return name
	}
	object := func() string { return folder() + []string{"0", "1", "b", "z"}[random.IntN(4)] }
	var model []string
	for range 80 {
		name := object()
		if model = slices.DeleteFunc(model, func(old string) bool { return old == name }); random.IntN(4) == 0 {
			check(t, b.Delete(t.Context(), name))
		} else {
			check(t, b.Put(t.Context(), name, nil))
			model = append(model, name)
		}
		slices.Sort(model)
		below, after := folder(), []string{"", object()}[random.IntN(2)]
		wantNames(t, b, strings.TrimSuffix(below, "/"), after, slices.DeleteFunc(slices.Clone(model), func(name string) bool { return name <= after || !strings.HasPrefix(name, below) })...)
	}
	for range b.List(t.Context(), "", "") {
		break // The runtime panics if the listing goes on.
	}
}

func testPages(t *testing.T, b Bucket) {
	t.Helper()
	var writers errgroup.Group
	writers.SetLimit(16)
	want := make([]string, 1030)
	for i := range want {
		want[i] = fmt.Sprintf("records/%012d", i)
		writers.Go(func() error { return b.Put(t.Context(), want[i], nil) })
	}
	check(t, writers.Wait())
	wantNames(t, b, "", "", want...)
	wantNames(t, b, "records", "", want...)
	wantNames(t, b, "records", want[9], want[10:]...)
}

func testWriters(t *testing.T, b Bucket) {
	t.Helper()
	const size = 32 << 10
	var writers errgroup.Group
	for i := range 8 {
		writers.Go(func() error {
			for range 3 {
				if err := b.Put(t.Context(), "new/deep/head", bytes.Repeat([]byte{byte(i)}, size)); err != nil {
					return err
				} else if got, err := b.Get(t.Context(), "new/deep/head", size); err != nil {
					return err
				} else if len(got) != size || bytes.Count(got, got[:1]) != size {
					return errors.New("a reader saw a mixture of two writes")
				}
			}
			return nil
		})
	}
	check(t, writers.Wait())
	wantNames(t, b, "", "", "new/deep/head")
}

func testCancelled(t *testing.T, b Bucket) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, listing := names(ctx, b, "", "")
	_, reading := b.Get(ctx, "a", 1)
	for _, err := range []error{listing, reading, b.Put(ctx, "a", nil), b.Delete(ctx, "a")} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
	wantNames(t, b, "", "")
}
