package chain

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
)

// neighbours is how many other devices a sync witnesses. All of them would make a sync's cost grow with the fleet.
const neighbours = 3

// witness copies the heads of the devices whose IDs follow this one's, in a ring. A head carries its device's signature, so it needs none from the witness.
func (s *sending) witness(ctx context.Context) error {
	var tried []string
	witnessed := 0
	for _, after := range []string{headName(s.device), ""} {
		for object, err := range s.bucket.List(ctx, HeadsFolder, after) {
			if err != nil {
				return err
			}
			device := strings.TrimPrefix(object.Name, HeadsFolder+"/")
			if device == s.device || slices.Contains(tried, device) {
				return nil
			}
			if tried = append(tried, device); IsDevice(device) {
				if err := s.witnessOne(ctx, device); err == nil {
					witnessed++
				} else if !errors.Is(err, ErrDamaged) && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
			if witnessed == neighbours || len(tried) == 10*neighbours {
				return nil
			}
		}
	}
	return nil
}

// witnessOne replaces its earlier word only while the bucket still has the segment that it saw, since that word is the evidence otherwise.
func (s *sending) witnessOne(ctx context.Context, device string) error {
	head, err := getHead(ctx, s.bucket, headName(device), device)
	if err != nil {
		return err
	}
	earlier, err := s.local.recall(s.URL, device, wasWitnessed)
	if err != nil || head.Count <= earlier.Count {
		return err
	}
	if earlier.Count > 0 {
		if seen, err := getSegment(ctx, s.bucket, device, earlier.First); err != nil || seen.text() != earlier.text() {
			return err
		}
	}
	if err := s.bucket.Put(ctx, witnessesFolder+"/"+device+"/"+s.device, head.raw); err != nil {
		return err
	}
	return s.local.remember(s.URL, wasWitnessed, head)
}
