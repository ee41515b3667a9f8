package chain

import (
	"context"
	"errors"
	"io/fs"
	"sort"
	"strings"

	"clawrun/internal/api"
)

// deviceCheck is the check of one device.
type deviceCheck struct {
	api.DeviceChecked
	findings
	checker *Checker
	// evidence names the witnesses, stamps and loss notices. checked is how many records an earlier check found sound.
	evidence []string
	checked  uint64
	anchors  []anchor
	latest   anchor

	head, last            signed
	headless, hasSegments bool
	// runs are the segments whose headers are sound, and end is where the last one ends. endUnknown means that an object which was reported follows it.
	runs       []anchor
	end        uint64
	endUnknown bool
}

func (d *deviceCheck) fault(problem api.TeamProblem) {
	d.OK, problem.DeviceID = false, d.ID
	d.add(problem)
}

// unreadable reports an object that the store refuses. It returns an error if the whole store is out of reach.
func (d *deviceCheck) unreadable(ctx context.Context, name string, cause error) error {
	if err := d.checker.reachable(ctx); err != nil {
		return err
	}
	d.fault(api.TeamProblem{Kind: api.ProblemUnreadable, Object: cut(name, 200), Message: "it could not be checked: " + cut(cause.Error(), 300)})
	return nil
}

func (d *deviceCheck) isChosen(name string) bool {
	return strings.HasPrefix(d.ID, d.checker.Device) || name == d.checker.Device
}

// check reports whether the device is among those that were asked for.
func (d *deviceCheck) check(ctx context.Context) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	} else if !d.isChosen(d.Name) {
		// Without a head, only the rest of the check can tell the device's name.
		if head, err := ReadHead(ctx, d.checker.Bucket, d.ID); err == nil && !d.isChosen(head.Name) {
			return false, nil
		}
	}
	for _, step := range []func(context.Context) error{d.readEvidence, d.readHead, d.readSegments} {
		if err := step(ctx); err != nil {
			return false, err
		}
	}
	if d.headless && d.hasSegments && d.latest.count == 0 {
		// The device's first sync may have been under way.
		_, err := ReadHead(ctx, d.checker.Bucket, d.ID)
		d.headless = err != nil
	}
	if !d.isChosen(d.Name) {
		return false, nil
	}
	d.weighAnchors()
	d.checkSigner()
	for i, problem := range d.problems {
		if problem.DeviceID != "" {
			d.problems[i].Device = d.Name
		}
	}
	if d.OK && d.head.Count > d.checked {
		if err := local(d.checker.Dir).remember(d.checker.URL, wasChecked, d.head); err != nil {
			d.warn("this machine could not remember the head of %s: %v", d.ID, err)
		}
	}
	return true, nil
}

func (d *deviceCheck) readHead(ctx context.Context) (err error) {
	name := headName(d.ID)
	switch d.head, err = getHead(ctx, d.checker.Bucket, name, d.ID); {
	case err == nil:
		d.anchor(d.head.Head, "its head")
	case errors.Is(err, fs.ErrNotExist):
		d.headless = true
	case errors.Is(err, ErrDamaged):
		d.fault(api.TeamProblem{Kind: kindOf(err, api.ProblemHead), Object: name, Message: "its head is refused: " + err.Error()})
	default:
		return d.unreadable(ctx, name, err)
	}
	return nil
}

func kindOf(err error, otherwise api.ProblemKind) api.ProblemKind {
	if errors.Is(err, errSignature) {
		return api.ProblemSignature
	}
	return otherwise
}

func (d *deviceCheck) readSegments(ctx context.Context) error {
	var firsts []uint64
	for object, err := range d.checker.Bucket.List(ctx, folder(d.ID, records), "") {
		if err != nil {
			d.hasSegments, d.endUnknown = true, true
			return d.unreadable(ctx, folder(d.ID, records), err)
		} else if first, ok := numberOf(object.Name, d.ID, records); ok {
			firsts = append(firsts, first)
		}
	}
	d.hasSegments = len(firsts) > 0
	for i, first := range firsts {
		// An object that cannot say what it holds is taken to reach to the next one, or to the end of the chain.
		until := d.latest.count
		if i+1 < len(firsts) {
			until = min(until, firsts[i+1])
		}
		if err := d.readSegment(ctx, first, max(until, first+1)); err != nil {
			return err
		}
	}
	return nil
}

func (d *deviceCheck) readSegment(ctx context.Context, first, until uint64) error {
	name := numbered(d.ID, records, first)
	s, err := getSegment(ctx, d.checker.Bucket, d.ID, first)
	sound := s.Count > 0 && s.First == first
	if !sound && (first < d.end || d.head.Count > 0 && first >= d.latest.count) && (err == nil || errors.Is(err, ErrDamaged)) {
		d.add(api.TeamProblem{Kind: api.ProblemInvalid, Object: name, Message: "it is no part of the device's chain"})
		return nil
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if first > d.end && !d.endUnknown {
		d.faultOf(api.ProblemRemoved, numbered(d.ID, records, d.end), d.end, first, "the bucket lacks %s")
	}
	switch d.endUnknown = !sound; {
	case sound:
		return d.checkSegment(ctx, name, s, err)
	case s.Count > 0:
		d.faultOf(api.ProblemReordered, name, s.First, s.Count, "the segment of %s was put in the place of record %d", first)
	case errors.Is(err, ErrDamaged):
		d.faultOf(kindOf(err, api.ProblemChanged), name, first, until, "the segment of %s is refused: %v", err)
	default:
		return d.unreadable(ctx, name, err)
	}
	return nil
}

// checkSegment goes on from a sound header. indexFault is what was wrong after it.
func (d *deviceCheck) checkSegment(ctx context.Context, name string, s segment, indexFault error) error {
	if s.First < d.end || s.First == d.end && s.Previous != d.last.Hash || d.Key != "" && s.Key != d.Key {
		d.faultOf(api.ProblemFork, name, s.First, s.Count, "the device has signed two chains: the segment of %s does not continue the one before")
	}
	if s.Count > d.end {
		d.runs, d.end, d.last = append(d.runs, anchor{first: s.First, count: s.Count, hash: s.Hash}), s.Count, s.signed
	}
	if d.latest.count == 0 {
		d.Name, d.Key = s.Name, s.Key
	}
	if indexFault != nil {
		d.faultOf(api.ProblemChanged, name, s.First, s.Count, "the segment of %s was changed: %v", indexFault)
		return nil
	}
	decoded, err := s.records()
	if err != nil {
		problems := s.compare()
		for _, problem := range problems {
			problem.Object = name
			d.fault(problem)
		}
		if len(problems) == 0 {
			d.faultOf(api.ProblemChanged, name, s.First, s.Count, "the segment of %s is refused: %v", err)
		}
		return nil
	}
	d.Records += uint64(len(decoded))
	return d.checkContents(ctx, s.First, decoded)
}

func (d *deviceCheck) checkContents(ctx context.Context, first uint64, decoded []Record) error {
	results := map[string]error{"": nil}
	for i, record := range decoded {
		err, known := results[record.Contents]
		if !known {
			_, err = ReadContents(ctx, d.checker.Bucket, d.ID, record.Contents)
			results[record.Contents] = err
		}
		name := contentsName(d.ID, cut(record.Contents, 64))
		if errors.Is(err, ErrDamaged) {
			problem := recordProblem(api.ProblemContents, first+uint64(i), record.Operation.ID, "has lost its contents: "+strings.TrimPrefix(err.Error(), name+": "))
			problem.Object = name
			d.fault(problem)
		} else if err != nil {
			if err := d.unreadable(ctx, name, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// runAt returns the segment that has a record.
func (d *deviceCheck) runAt(record uint64) (anchor, bool) {
	i := sort.Search(len(d.runs), func(i int) bool { return d.runs[i].count > record })
	if i == len(d.runs) || d.runs[i].first > record {
		return anchor{}, false
	}
	return d.runs[i], true
}

func (d *deviceCheck) checkSigner() {
	latest := d.last
	if d.head.Count > latest.Count {
		latest = d.head
	}
	if d.checker.Signers != nil && latest.Count > 0 && !d.checker.admitted.admit(latest.Key, latest.Signed) {
		d.fault(api.TeamProblem{Kind: api.ProblemSigner, Message: "sync.signers does not admit its key, " + cut(latest.Key, 800)})
	}
}
