package operation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
	"clawrun/internal/daemon/intercept"
	"clawrun/internal/policy/access"
	"clawrun/internal/policy/keys"
	"clawrun/internal/policy/secret"
	"clawrun/sandbox/reach"
)

// keyHelper is the connection to a process that fetches keys for a job, in place of its client.
type keyHelper = ipc.Conn[api.BrokeredCall, struct{}]

func (c *execution) grantedKeys() []keys.Key {
	return keys.Of(c.service.Grants.Of(c.Request.Workspace))
}

// keysFor returns the keys that may be sent to a service, once for each of their placeholders.
func (c *execution) keysFor(service reach.Service) (found []intercept.Key) {
	sources := c.Plan.KeySources(c.Request)
	for _, key := range slices.Backward(c.grantedKeys()) {
		if !slices.Contains(key.Services, service) {
			continue
		}
		atHand := sources.Value(key)
		secret.Remember(atHand)
		value := func(ctx context.Context) (string, error) {
			value, err := c.valueOf(ctx, key, atHand)
			return value.Secret, err
		}
		known := func() string { return cmp.Or(atHand, c.service.Planner.Keys.Known(key).Secret) }
		for _, placeholder := range sources.Placeholders(key) {
			found = append(found, intercept.Key{Name: key.Name(), Placeholder: placeholder, Value: value, Known: known})
		}
	}
	return found
}

// valueOf returns a key's value. atHand is the one that the command's sources have, if any.
func (c *execution) valueOf(ctx context.Context, key keys.Key, atHand string) (api.KeyValue, error) {
	if atHand != "" {
		return api.KeyValue{Secret: atHand}, nil
	}
	ring, call := &c.service.Planner.Keys, key.Call()
	if call == nil {
		if value := ring.Known(key); value.Secret != "" {
			return value, nil
		}
		return api.KeyValue{}, fmt.Errorf("the key %s has no value; the user can %s", key.Name(), key.WaysToSet())
	}
	call.Untrusted = slices.Concat(c.Plan.Sandbox.Files.Roots, c.service.Sealed)
	value, err := ring.Fetch(ctx, key, func() (api.KeyValue, error) {
		value, err := c.askForKey(call)
		if errors.Is(err, keys.ErrNobodyToAsk) {
			return c.askForKey(call) // The client may have left a helper in the meantime.
		}
		return value, err
	})
	// The caller that granted the key may have had it in a variable that this one lacks.
	if known := ring.Known(key); err != nil && key.From == "" && known.Secret != "" {
		return known, nil
	}
	return value, err
}

// askForKey has the command's client, or the helper that it left, fetch a value.
func (c *execution) askForKey(call *api.BrokeredCall) (api.KeyValue, error) {
	ends, err := ipc.Pair()
	if err != nil {
		return api.KeyValue{}, err
	}
	answers := ipc.NewConn[struct{}, api.BrokerReply](ends[0])
	defer answers.Close()
	if helper := c.keyHelper.Load(); helper != nil {
		_ = helper.Send(*call, ends[1]) // If this fails, no answer comes.
	} else {
		c.caller.BrokeredCall(call, ends[1:])
	}
	ipc.CloseAll(ends[1:])
	answers.SetDeadline(time.Now().Add(api.KeyPatience + 10*time.Second))
	reply, _, err := answers.Receive()
	if err != nil {
		return api.KeyValue{}, keys.ErrNobodyToAsk
	} else if reply.Problem != "" {
		return api.KeyValue{}, errors.New(reply.Problem)
	}
	return api.KeyValue{User: reply.User, Secret: string(reply.Output)}, nil
}

// leaveKeyHelper has the client start a helper before it exits, if the job that goes on has a key that only the client can fetch.
func (c *execution) leaveKeyHelper() {
	sources := c.Plan.KeySources(c.Request)
	if !slices.ContainsFunc(c.grantedKeys(), func(key keys.Key) bool { return key.Call() != nil && sources.Value(key) == "" }) {
		return
	}
	ends, err := ipc.Pair()
	if err != nil {
		return
	}
	helper := ipc.NewConn[api.BrokeredCall, struct{}](ends[0])
	c.caller.BrokeredCall(&api.BrokeredCall{Kind: api.BrokeredKeys}, ends[1:])
	ipc.CloseAll(ends[1:])
	helper.SetDeadline(time.Now().Add(5 * time.Second))
	if _, _, err := helper.Receive(); err != nil {
		helper.Close()
		return
	}
	helper.SetDeadline(time.Time{})
	c.keyHelper.Store(helper)
}

func (c *execution) endKeyHelper() {
	if helper := c.keyHelper.Swap(nil); helper != nil {
		helper.Close()
	}
}

// gitHubLogin answers the shims of gh and git with a placeholder. It fetches the token, since the account's name comes with that.
func (c *execution) gitHubLogin(host api.Host) api.BrokerReply {
	sources := c.Plan.KeySources(c.Request)
	for _, key := range c.grantedKeys() {
		if key.Kind != api.GrantGitHub || host.Name != "" && key.Value != host.String() {
			continue
		}
		value, err := c.valueOf(context.Background(), key, sources.Value(key))
		if err != nil {
			return api.BrokerReply{Problem: err.Error()}
		}
		// Some credential helpers keep the token as the account's name.
		if value.User == "" || secret.Mask(value.User) != value.User {
			value.User = "x-access-token"
		}
		return api.BrokerReply{User: value.User, Output: []byte(access.Placeholder(key, key.Variables[0], sources))}
	}
	return api.BrokerReply{NotGranted: true}
}
