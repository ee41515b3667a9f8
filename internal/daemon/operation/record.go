package operation

import (
	"bufio"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// forRecord names the user, and keeps credentials out of the journal.
func (s *Service) forRecord(op snapshot.Operation) snapshot.Operation {
	op.User, op.Argv, op.Line, op.Intent, op.Request = s.Planner.User(), maskArguments(op.Argv), secret.Mask(op.Line), secret.Mask(op.Intent), secret.Mask(op.Request)
	return op
}

func maskArguments(argv []string) []string {
	masked := slices.Clone(argv)
	for i, word := range argv {
		masked[i] = secret.Mask(word)
		// An option's value is known by its name.
		if i > 0 && (strings.HasPrefix(argv[i-1], "-") || strings.HasPrefix(word, "-p") || strings.HasSuffix(argv[i-1], "_key")) && masked[i] == word && !strings.ContainsAny(word, " \n") {
			option := strings.Join(slices.Compact([]string{argv[0], masked[min(1, i-1)], masked[i-1]}), " ") + " "
			if value, kept := strings.CutPrefix(secret.Mask(option+word), option); kept {
				masked[i] = value
			}
		}
	}
	return masked
}

// export sends the journal as JSON Lines.
func (a asker) export() (api.Reply, error) {
	output := bufio.NewWriterSize(outputWriter(a.send), 64<<10)
	encoder := json.NewEncoder(output)
	encoder.SetEscapeHTML(false)
	err := a.Store.Chain(func(op snapshot.Operation, hash, previous string) error {
		entry := api.Entry{Hash: hash, Previous: previous}
		if op.ID != "" {
			entry.Time, entry.Operation = op.Ended.UTC().Truncate(time.Millisecond), new(viewOf(op))
		}
		return encoder.Encode(entry)
	})
	if err == nil {
		err = output.Flush()
	}
	if gaps := a.Store.Gaps(); gaps > 0 {
		return api.Reply{Notes: []string{"the journal is damaged, so the chain has gaps; `clawrun fsck` says more"}}, err
	}
	return api.Reply{}, err
}
