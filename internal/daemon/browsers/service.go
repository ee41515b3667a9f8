package browsers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"clawrun/browser/call"
	"clawrun/internal/api"
	"clawrun/internal/policy/access"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/bounds"
	"clawrun/internal/policy/grants"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// Service checks each browser request against the caller's profile and grants, and passes it to the Manager.
type Service struct {
	Browsers *Manager
	Planner  *access.Planner
	Grants   *grants.Store
	// HoldUnrun journals a call that waits for the user, and returns the ID to approve.
	HoldUnrun func(op snapshot.Operation, permit api.Grant, reason string) (id string, err error)
	// Address fits the line about a hold to how the user can answer it.
	Address func(request *api.Run, line string) string
}

// Browse serves the browser's verbs and tools to a client outside.
func (s *Service) Browse(ctx context.Context, request *api.Browse, callerPID int, brokered func(*api.BrokeredCall, []int)) (api.Reply, error) {
	plan, err := s.Planner.Plan(&request.As)
	if err != nil {
		return api.Reply{}, err
	}
	plan.Sandbox.Caller = callerPID
	v := Visit{Call: request.Call, As: &request.As, Plan: plan, Network: plan.Sandbox.Network, BrokeredCall: brokered}
	if relay := request.Relay; relay != nil {
		v.Network, v.MayDownload = func() reach.Network { return Narrow(plan.Sandbox.Network(), relay.Network) }, relay.MayDownload
		answer, err := s.Browsers.Do(ctx, v)
		return api.Reply{Browsed: &answer}, err
	}
	return s.browse(ctx, v, request.Asker)
}

// BrowseInside is like Browse, but serves a running command, whose request is as and whose access is plan.
func (s *Service) BrowseInside(request call.Request, as *api.Run, plan *access.Plan, brokered func(*api.BrokeredCall, []int)) (api.Reply, error) {
	if verb := request.Verb; as.DryRun && request.Level() > 1 && !verb.IsTool() || as.DryRun && verb == call.Close {
		return api.Reply{}, api.Fail(api.Denied, "a dry run keeps nothing, so it cannot %s the browser; leave --dry-run out", verb)
	}
	return s.browse(context.Background(), Visit{Call: request, As: as, Plan: plan, Network: plan.Sandbox.Network, BrokeredCall: brokered}, api.AnAgent)
}

func (s *Service) browse(ctx context.Context, v Visit, asker api.Asker) (reply api.Reply, err error) {
	answer := call.Answer{}
	v.MayDownload = asker == api.APerson || v.Plan.Profile.Browser.Level == 3
	if err = v.Call.Check(); err != nil {
		err = api.Fail(api.Misused, "%v", err)
		if errors.Is(v.Call.Check(), call.ErrScheme) && v.Call.Verb.IsTool() {
			answer.Result, err = call.Block(call.URLRefused, err.Error()), nil
		}
		return api.Reply{Browsed: &answer}, err
	}
	switch v.Call.Verb {
	case call.FetchPage:
		answer.Result, err = s.Browsers.Fetch(ctx, v)
	case call.SearchWeb:
		answer.Result = Search(ctx, v)
	default:
		if err = s.chooseHost(&v, asker); err == nil && asker != api.APerson {
			err = s.checkLevel(v)
		}
		if err == nil {
			answer, err = s.Browsers.Do(ctx, v)
		}
	}
	if failure, is := errors.AsType[*api.Failure](err); is && failure.Kind == api.Held && v.Call.Verb.IsTool() {
		answer.Result, err = call.Block(call.ConfirmationRequired, failure.Message), nil
	} else if is && failure.Port != nil && asker == api.AnAgent {
		err = api.PortFailure(&call.PortError{Port: failure.Port.Port, Ours: failure.Port.Ours})
	}
	if answer.State != nil && asker == api.AnAgent {
		answer.State.UserBrowsers = nil
	}
	return api.Reply{Browsed: &answer}, err
}

func (s *Service) chooseHost(v *Visit, asker api.Asker) (err error) {
	if v.Call.Host == "" {
		if v.Call.Host, err = s.Browsers.DefaultHost(); v.Call.Host == "" {
			return err
		}
	}
	host, valid := api.ParseHost(v.Call.Host)
	if !valid {
		return api.Fail(api.Misused, "%q is not an SSH host; write it like me@desktop or me@desktop:2222", v.Call.Host)
	}
	v.Call.Host = host.String()
	if asker == api.AnAgent && !access.NamesHost(v.Plan.Profile, v.Call.Host) {
		return api.Fail(api.Denied, "the browser on %s is not for commands to use; %s", host, v.Plan.Remedy("browser.hosts", "the user can add that to browser.hosts in the profile "+v.Plan.Profile.Name))
	}
	return nil
}

// checkLevel holds a call that needs the user's approval, unless they have given it already.
func (s *Service) checkLevel(v Visit) error {
	level, allowed := v.Call.Level(), v.Plan.Profile.Browser.Level
	encoded, _ := json.Marshal(v.Call)
	permit, then := approval.OncePermit(string(encoded)), "the same call passes once"
	if level == 2 && v.As.Run != "" && s.Grants.Check(api.Grant{Kind: api.GrantBrowser}) == nil {
		permit, then = api.Grant{Kind: api.GrantBrowser, Value: v.As.Run}, "this run can use the browser"
	}
	if permit.Workspace = v.As.Workspace; level <= allowed || s.Grants.Use(permit) {
		return nil
	}
	reason := fmt.Sprintf("it is a browser call of level %d, and the profile %s allows %d without asking", level, v.Plan.Profile.Name, allowed)
	if bounds.Fixes(v.Plan.Bounds, "browser.level") != "" {
		reason = fmt.Sprintf("it is a browser call of level %d, and this machine's policy, %s, allows %d without asking", level, v.Plan.Bounds.File, allowed)
	}
	id, err := s.HoldUnrun(snapshot.Operation{
		ID: api.NewID(), Kind: snapshot.KindBrowser, Workspace: v.As.Workspace, Profile: v.Plan.Profile.Name, Run: v.As.Run, Request: v.As.Request, Argv: argvOf(v.Call),
		ProofRule: v.Plan.ProofRule(),
	}, permit, reason)
	if err != nil {
		return err
	}
	line := fmt.Sprintf("held %[1]s, and did none of it, since %[2]s; ask the user, who can see `clawrun show %[1]s` and run `clawrun approve %[1]s`, after which %[3]s", id, reason, then)
	return api.Fail(api.Held, "%s", s.Address(v.As, line))
}

// argvOf returns the call as a command line, to show to the person who confirms it.
func argvOf(r call.Request) []string {
	secret := regexp.MustCompile(`(?i)pass|secret|token|\bpin\b|cv[cv]|card`)
	argv := []string{"clawrun", "browser", string(r.Verb), r.URL}
	fieldFlag := "--field"
	if r.Verb == call.FillForm {
		fieldFlag = "--set"
	}
	for _, field := range r.Fields {
		if secret.MatchString(field.Name + " " + field.Selector) {
			field.Value = "[hidden]"
		}
		argv = append(argv, fieldFlag, field.Spelled(r.Verb == call.FillForm))
	}
	for _, option := range [][2]string{{"--target", r.Target}, {"--selector", r.Selector}, {"--host", r.Host}} {
		if option[1] != "" {
			argv = append(argv, option[:]...)
		}
	}
	if r.LoggedIn {
		argv = append(argv, "--logged-in")
	}
	if r.FollowLinks {
		argv = append(argv, "--allow-same-origin-links")
	}
	return slices.DeleteFunc(argv, func(word string) bool { return word == "" })
}
