package chain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"clawrun/internal/team/bucket"
)

// ErrDiverged means that the bucket has records of this device that its local chain lacks.
var ErrDiverged = errors.New("the bucket has records that this device signed but does not have, so its state directory was restored from a backup or copied to another machine")

// Target says where a Send goes.
type Target struct {
	// URL is the bucket's. What has been sent is remembered under it.
	URL string
	// TimestampURL is an RFC 3161 authority's, or empty.
	TimestampURL string
}

// Sent is the outcome of a Send.
type Sent struct {
	// Records counts those that were uploaded.
	Records int
	// Stamped means that the bucket has a time stamp of the head.
	Stamped bool
	// Warnings are for the user: the bucket had lost records, or the stamp or a witness failed. They come with an error too.
	Warnings []string
}

// sending is one Send.
type sending struct {
	*Writer
	Target
	Sent
	bucket bucket.Bucket
	// had is how many records the bucket is known to have had.
	had uint64
}

// Send uploads what the bucket lacks, then the head, witnesses some neighbours and, with an authority, has the head stamped.
func (w *Writer) Send(ctx context.Context, b bucket.Bucket, to Target) (Sent, error) {
	if w.unsure != nil {
		return Sent{}, w.unsure
	}
	s := &sending{Writer: w, Target: to, bucket: b}
	if err := s.upload(ctx); err != nil {
		return s.Sent, err
	}
	if to.TimestampURL != "" && w.head.Count > 0 {
		if err := s.stamp(ctx); err != nil {
			s.warn("the records were sent, but have no time stamp until a later sync gets one: %v", err)
		} else {
			s.Stamped = true
		}
	}
	if err := s.witness(ctx); err != nil {
		s.warn("the records were sent, but the other machines' heads could not be witnessed: %v", err)
	}
	return s.Sent, nil
}

func (s *sending) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

func (s *sending) diverged() error { return fmt.Errorf("%w; %s", ErrDiverged, s.local.startAgain()) }

func (s *sending) upload(ctx context.Context) error {
	sent, err := s.local.recall(s.URL, s.device, wasSent)
	if err != nil {
		return err
	}
	remote, err := getHead(ctx, s.bucket, headName(s.device), s.device)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ErrDamaged) {
		return err
	} else if !s.has(remote) || !s.has(sent) {
		return s.diverged()
	}
	s.had = max(sent.Count, remote.Count)

	// A bucket that still has its head, and the segment under it, is trusted with the earlier ones. Any other is compared in full.
	from := remote.First
	if remote.Count < sent.Count {
		from = 0
	}
	missing, err := s.missing(ctx, from, remote)
	if err == nil && from > 0 && len(missing) > 0 && missing[0].First == from {
		missing, err = s.missing(ctx, 0, signed{})
	}
	if err != nil {
		return err
	} else if err := s.noteLoss(ctx, missing, remote); err != nil {
		return err
	}
	for _, head := range missing {
		_, object, err := s.segment(head.First)
		if err != nil {
			return err
		} else if err := s.bucket.Put(ctx, numbered(s.device, records, head.First), object); err != nil {
			return err
		}
		s.Records += int(head.Count - head.First)
	}
	if remote.Count < s.head.Count {
		if err := s.bucket.Put(ctx, headName(s.device), s.head.raw); err != nil {
			return err
		}
	}
	if sent.Count == s.head.Count {
		return nil
	}
	return s.local.remember(s.URL, wasSent, s.head)
}

// has reports whether a head, which may be the zero one, is part of the local chain.
func (s *sending) has(head signed) bool {
	if head.Count == 0 || head.Count >= s.head.Count {
		return head.Count == 0 || head.text() == s.head.text()
	}
	object, _ := os.ReadFile(s.local.segmentFile(head.First)) // A chain that has no such segment is another chain.
	return bytes.HasPrefix(object, []byte(head.text()))
}

// missing returns the segments, from a record on, that the bucket lacks. It fails if the bucket has others in their place, or after them.
// The segment under the bucket's head is only looked for, so that a sync with nothing new downloads none.
func (s *sending) missing(ctx context.Context, from uint64, remote signed) (missing []Head, _ error) {
	after := ""
	if from > 0 {
		after = numbered(s.device, records, from-1)
	}
	sizes := map[uint64]int64{}
	for object, err := range s.bucket.List(ctx, folder(s.device, records), after) {
		if err != nil {
			return nil, err
		} else if first, ok := numberOf(object.Name, s.device, records); ok && first <= s.head.Count {
			sizes[first] = object.Size
		}
	}
	for first := from; first < s.head.Count; {
		own, object, err := s.segment(first)
		if err != nil {
			return nil, err
		}
		size, there := sizes[first]
		if there && (own.Count != remote.Count || size != int64(len(object))) {
			if there, err = s.holds(ctx, first, object); err != nil {
				return nil, err
			}
		}
		if !there {
			missing = append(missing, own.Head)
		}
		first = own.Count
	}
	if _, ahead := sizes[s.head.Count]; ahead {
		if _, err := s.holds(ctx, s.head.Count, nil); err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// holds reports whether the bucket has the whole of a segment. The start of one may be overwritten, and nothing else.
func (s *sending) holds(ctx context.Context, first uint64, own []byte) (bool, error) {
	name := numbered(s.device, records, first)
	found, err := get(ctx, s.bucket, name, maxSegment)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err == nil && bytes.HasPrefix(own, found):
		return len(found) == len(own), nil
	case err != nil && !errors.Is(err, ErrDamaged):
		return false, err
	}
	if other, _, err := parseSigned(found, s.device); err == nil && !other.Lost && !s.has(other) {
		return false, s.diverged()
	}
	return false, damaged("%s in the bucket is not what this machine signed, and is left as it is; see `clawrun fsck --from`, move that object out of the bucket, and sync again", name)
}

// noteLoss leaves a signed notice of what the bucket has lost. It comes before the repair, which would otherwise hide the loss.
func (s *sending) noteLoss(ctx context.Context, missing []Head, remote signed) error {
	notice := s.header(remote.Count, "")
	notice.Lost, notice.Count, notice.Hash = true, s.had, s.head.Hash
	if len(missing) > 0 {
		notice.First = min(notice.First, missing[0].First)
	}
	if notice.First >= notice.Count {
		return nil
	}
	made, err := sign(notice, s.signer)
	if err != nil {
		return err
	}
	s.warn("the bucket had lost its head or segments within %s of this device; they are sent again, and `clawrun fsck --from` will report the loss", span(notice.First, notice.Count))
	return s.bucket.Put(ctx, folder(s.device, losses)+"/"+digits(notice.First)+"-"+digits(notice.Count), made.raw)
}
