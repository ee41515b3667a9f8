package keys

import (
	"context"
	"errors"
	"sync"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/policy/secret"
)

// lifetime is how long a value that a command printed is used before that is asked again.
const lifetime = 5 * time.Minute

// ErrNobodyToAsk means that no process is left that could fetch a value.
var ErrNobodyToAsk = errors.New("the clawrun that started this command has ended, and only that can fetch the key; start the command again")

// Ring holds keys' values, in memory only. Its zero value is ready, and it is safe for concurrent use.
type Ring struct {
	mu    sync.Mutex
	slots map[slotName]*slot
}

// The hosts of one key share a slot, so that its command runs once.
type slotName struct{ workspace, name, from, host string }

type slot struct {
	// fetching lets one request fetch the value while the others wait for it.
	fetching chan struct{}
	value    api.KeyValue
	since    time.Time
}

func (r *Ring) slotOf(key Key) *slot {
	name := slotName{workspace: key.Workspace, name: key.Value, from: key.From}
	if key.IsNPM() {
		name.host = key.Host // Each registry has its own token.
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.slots == nil {
		r.slots = map[slotName]*slot{}
	}
	if r.slots[name] == nil {
		r.slots[name] = &slot{fetching: make(chan struct{}, 1)}
	}
	return r.slots[name]
}

// Keep replaces a key's value, and has it masked in all that is recorded from now on. An empty one forgets the key.
func (r *Ring) Keep(key Key, value api.KeyValue) {
	secret.Remember(value.Secret)
	slot := r.slotOf(key)
	r.mu.Lock()
	defer r.mu.Unlock()
	slot.value, slot.since = value, time.Now()
}

// Update remembers the value that a caller has, if any, for callers that have none. Fetch still asks for a newer one.
func (r *Ring) Update(key Key, value string) {
	slot := r.slotOf(key)
	r.mu.Lock()
	defer r.mu.Unlock()
	if value != "" && value != slot.value.Secret {
		slot.value, slot.since = api.KeyValue{Secret: value}, time.Time{}
	}
}

// Known returns a key's latest value, however old.
func (r *Ring) Known(key Key) api.KeyValue {
	value, _ := r.read(r.slotOf(key))
	return value
}

func (r *Ring) read(slot *slot) (value api.KeyValue, fresh bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slot.value, slot.value.Secret != "" && time.Since(slot.since) < lifetime
}

// Fetch returns a key's value, and calls ask for it unless it has a recent one. An older one serves if there is nobody to ask.
func (r *Ring) Fetch(ctx context.Context, key Key, ask func() (api.KeyValue, error)) (api.KeyValue, error) {
	slot := r.slotOf(key)
	select {
	case slot.fetching <- struct{}{}:
		defer func() { <-slot.fetching }()
	case <-ctx.Done():
		return api.KeyValue{}, ctx.Err()
	}
	known, fresh := r.read(slot)
	if fresh {
		return known, nil
	}
	value, err := ask()
	if err == nil {
		r.Keep(key, value)
	} else if errors.Is(err, ErrNobodyToAsk) && known.Secret != "" {
		return known, nil
	}
	return value, err
}
