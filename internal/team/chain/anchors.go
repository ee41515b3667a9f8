package chain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"clawrun/internal/api"
)

// anchor is a head that a device has signed, with the place where it was kept. Nobody else can make one, so none can frame the device.
type anchor struct {
	first, count uint64
	hash, source string
}

func (d *deviceCheck) anchor(head Head, source string) {
	d.anchors = append(d.anchors, anchor{head.First, head.Count, head.Hash, source})
	if head.Count >= d.latest.count {
		d.latest, d.Name, d.Key = d.anchors[len(d.anchors)-1], head.Name, head.Key
	}
}

// readEvidence reads the witnesses, stamps and loss notices. It comes before the head is read, so that a sync meanwhile cannot look like a cut.
func (d *deviceCheck) readEvidence(ctx context.Context) error {
	for _, name := range d.evidence {
		kind, read := api.ProblemInvalid, d.readWitness
		if strings.HasPrefix(name, folder(d.ID, stamps)) {
			kind, read = api.ProblemStamp, d.readStamp
		} else if strings.HasPrefix(name, folder(d.ID, losses)) {
			read = d.readLoss
		}
		object, err := get(ctx, d.checker.Bucket, name, maxStamp)
		if err == nil {
			err = read(name, object)
		}
		switch {
		case errors.Is(err, ErrDamaged):
			d.add(api.TeamProblem{Kind: kind, Object: cut(name, 200), Message: err.Error()})
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			if err := d.unreadable(ctx, name, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *deviceCheck) readWitness(name string, object []byte) error {
	head, err := parseHead(object, d.ID)
	if err == nil {
		d.anchor(head.Head, "the witness "+name)
		d.Witnesses++
	}
	return err
}

func (d *deviceCheck) readStamp(name string, object []byte) error {
	head, err := parseStamp(object, d.ID, d.checker.Authorities)
	if head.Count > 0 {
		d.anchor(head.Head, "the stamp "+name)
	}
	if err != nil {
		return err
	} else if name != numbered(d.ID, stamps, head.Count) {
		return damaged("it is the stamp for %d records", head.Count)
	}
	d.Stamps++
	d.StampedRecords, d.StampedAt = head.Count, head.at
	return nil
}

func (d *deviceCheck) readLoss(_ string, object []byte) error {
	notice, rest, err := parseSigned(object, d.ID)
	if err != nil {
		return err
	} else if !notice.Lost || len(rest) > 0 {
		return damaged("it is not a notice of a loss")
	}
	d.warn("on %s, %s (%s) found that the bucket had lost its head or segments within %s, and sent them again",
		notice.Signed.Format("2006-01-02 at 15:04 MST"), notice.Name, d.ID, span(notice.First, notice.Count))
	return nil
}

// weighAnchors compares the chain that is in the bucket with all that the device is known to have signed.
func (d *deviceCheck) weighAnchors() {
	head := headName(d.ID)
	if d.headless && !d.hasSegments {
		if d.latest.count > 0 {
			d.faultOf(api.ProblemGone, head, 0, d.latest.count, "the device has gone with its %s, which %s has seen", d.latest.source)
		}
		return
	}
	for _, a := range d.anchors {
		if at, found := d.runAt(a.count - 1); found && (at.count != a.count || at.hash != a.hash) {
			d.faultOf(api.ProblemFork, numbered(d.ID, records, at.first), a.first, a.count, "the device has signed two chains, which differ in or before %s: %s has the other", a.source)
			break
		}
	}
	if d.latest.count > d.end && !d.endUnknown {
		d.faultOf(api.ProblemCut, numbered(d.ID, records, d.end), d.end, d.latest.count, "the tail was cut: the bucket lacks %s, which %s has seen", d.latest.source)
	}
	switch reached := min(d.latest.count, d.end); {
	case d.headless && d.Key != "":
		d.fault(api.TeamProblem{Kind: api.ProblemHead, Object: head, Message: "its head is missing, so readers see none of its records"})
	case d.head.Count == 0:
	case d.head.Count < reached:
		d.faultOf(api.ProblemHead, head, d.head.Count, reached, "its head was put back, which hides %s that %s has seen", d.latest.source)
	case d.head.Count < d.end:
		d.warn("the head of %s (%s) is short of its %s, so readers do not see them; a sync that has not finished leaves it so", d.Name, d.ID, span(d.head.Count, d.end))
	}
}

// faultOf reports a fault in a range of records. The format's first verb is for that range.
func (d *deviceCheck) faultOf(kind api.ProblemKind, object string, first, count uint64, format string, args ...any) {
	message := fmt.Sprintf(format, append([]any{span(first, count)}, args...)...)
	d.fault(api.TeamProblem{Kind: kind, Object: object, Record: &first, Records: count - first, Message: message})
}
