package operation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"clawrun/browser/call"
	"clawrun/internal/access"
	"clawrun/internal/browsing"
	"clawrun/internal/wire"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// Browse serves the browser's verbs and tools to a client outside.
func (s *Service) Browse(ctx context.Context, request *wire.Browse, callerPID int, errand func(*wire.Errand, []int)) (wire.Reply, error) {
	plan, err := s.Planner.Plan(&request.As)
	if err != nil {
		return wire.Reply{}, err
	}
	plan.Sandbox.Caller = callerPID
	v := browsing.Visit{Call: request.Call, As: &request.As, Plan: plan, Network: plan.Sandbox.Network, Errand: errand}
	if relay := request.Relay; relay != nil {
		v.Network, v.MayDownload = func() reach.Network { return browsing.Narrow(plan.Sandbox.Network(), relay.Network) }, relay.MayDownload
		answer, err := s.Browsers.Do(ctx, v)
		return wire.Reply{Browsed: &answer}, err
	}
	return s.browse(ctx, v, request.Asker)
}

func (c *execution) browse(request call.Request) (wire.Reply, error) {
	if verb := request.Verb; c.request.DryRun && request.Level() > 1 && !verb.IsTool() || c.request.DryRun && verb == call.Close {
		return wire.Reply{}, wire.Fail(wire.Denied, "a dry run keeps nothing, so it cannot %s the browser; leave --dry-run out", verb)
	}
	return c.service.browse(context.Background(), browsing.Visit{Call: request, As: c.request, Plan: c.plan, Network: c.plan.Sandbox.Network, Errand: c.caller.Errand}, wire.AnAgent)
}

func (s *Service) browse(ctx context.Context, v browsing.Visit, asker wire.Asker) (reply wire.Reply, err error) {
	answer := call.Answer{}
	v.MayDownload = asker == wire.APerson || v.Plan.Profile.Browser.Level == 3
	if err = v.Call.Check(); err != nil {
		err = wire.Fail(wire.Misused, "%v", err)
		if errors.Is(v.Call.Check(), call.ErrScheme) && v.Call.Verb.IsTool() {
			answer.Result, err = call.Block(call.URLRefused, err.Error()), nil
		}
		return wire.Reply{Browsed: &answer}, err
	}
	switch v.Call.Verb {
	case call.FetchPage:
		answer.Result, err = s.Browsers.Fetch(ctx, v)
	case call.SearchWeb:
		answer.Result = browsing.Search(ctx, v)
	default:
		if err = s.chooseHost(&v, asker); err == nil && asker != wire.APerson {
			err = s.checkLevel(v)
		}
		if err == nil {
			answer, err = s.Browsers.Do(ctx, v)
		}
	}
	if failure, is := errors.AsType[*wire.Failure](err); is && failure.Kind == wire.Held && v.Call.Verb.IsTool() {
		answer.Result, err = call.Block(call.ConfirmationRequired, failure.Message), nil
	} else if is && failure.Port != nil && asker == wire.AnAgent {
		err = wire.PortFailure(&call.PortError{Port: failure.Port.Port, Ours: failure.Port.Ours})
	}
	if answer.State != nil && asker == wire.AnAgent {
		answer.State.UserBrowsers = nil
	}
	return wire.Reply{Browsed: &answer}, err
}

func (s *Service) chooseHost(v *browsing.Visit, asker wire.Asker) (err error) {
	if v.Call.Host == "" {
		if v.Call.Host, err = s.Browsers.DefaultHost(); v.Call.Host == "" {
			return err
		}
	}
	host, valid := wire.ParseHost(v.Call.Host)
	if !valid {
		return wire.Fail(wire.Misused, "%q is not an SSH host; write it like me@desktop or me@desktop:2222", v.Call.Host)
	}
	v.Call.Host = host.String()
	if asker == wire.AnAgent && !access.NamesHost(v.Plan.Profile, v.Call.Host) {
		return wire.Fail(wire.Denied, "the browser on %s is not for commands to use; the user can add that to browser.hosts in the profile %s", host, v.Plan.Profile.Name)
	}
	return nil
}

// checkLevel holds a call that needs the user's word, unless they have given it.
func (s *Service) checkLevel(v browsing.Visit) error {
	level, allowed := v.Call.Level(), v.Plan.Profile.Browser.Level
	encoded, _ := json.Marshal(v.Call)
	permit, then := oncePermit(string(encoded)), "the same call passes once"
	if level == 2 && v.As.Run != "" {
		permit, then = wire.Grant{Kind: wire.GrantBrowser, Value: v.As.Run}, "this run can use the browser"
	}
	if permit.Workspace = v.As.Workspace; level <= allowed || s.Grants.Use(permit) {
		return nil
	}
	reason := fmt.Sprintf("it is a browser call of level %d, and the profile %s allows %d without asking", level, v.Plan.Profile.Name, allowed)
	id, err := s.holdUnrun(snapshot.Operation{
		ID: wire.NewID(), Kind: snapshot.KindBrowser, Workspace: v.As.Workspace, Profile: v.Plan.Profile.Name, Run: v.As.Run, Request: v.As.Request, Argv: argvOf(v.Call),
	}, permit, reason)
	if err != nil {
		return err
	}
	return wire.Fail(wire.Held, "held %[1]s, and did none of it, since %[2]s; ask the user, who can see `clawrun show %[1]s` and run `clawrun approve %[1]s`, after which %[3]s", id, reason, then)
}

// argvOf returns the call as the person who confirms it is to see it.
func argvOf(r call.Request) []string {
	secret := regexp.MustCompile(`(?i)pass|secret|token|\bpin\b|cv[cv]|card`)
	argv := []string{"clawrun", "browser", string(r.Verb), r.URL}
	for _, field := range r.Fields {
		if secret.MatchString(field.Name + " " + field.Selector) {
			field.Value = "[hidden]"
		}
		argv = append(argv, map[bool]string{false: "--field", true: "--set"}[r.Verb == call.FillForm], field.Spelled(r.Verb == call.FillForm))
	}
	for _, option := range [][2]string{{"--target", r.Target}, {"--selector", r.Selector}, {"--host", r.Host}} {
		if option[1] != "" {
			argv = append(argv, option[:]...)
		}
	}
	argv = append(argv, map[bool]string{true: "--logged-in"}[r.LoggedIn], map[bool]string{true: "--allow-same-origin-links"}[r.FollowLinks])
	return slices.DeleteFunc(argv, func(word string) bool { return word == "" })
}
