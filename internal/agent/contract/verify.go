package contract

import (
	"context"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/client"
	"clawrun/internal/policy/access"
	"clawrun/internal/policy/ceiling"
	"clawrun/internal/policy/reviewer"
)

// Verify runs the contract in a file. If path is "", the profile's model writes one, and reviews the checks of its own that fail.
func Verify(daemon client.Client, base api.Run, task, path string) (verified api.Verified, err error) {
	ctx := context.Background()
	var contract Contract
	var model Model
	if path != "" {
		contract, err = Load(path, task)
	} else if model, err = modelOf(base); err == nil {
		contract, err = model.Write(ctx, task)
	}
	if err != nil {
		return verified, err
	}
	for _, why := range contract.Dropped {
		verified.Notes = append(verified.Notes, "left out of the model's contract: "+why)
	}
	if verified.Checks, err = contract.Run(ctx, daemon, base); err != nil {
		return verified, err
	}
	if path == "" {
		if err := model.Review(ctx, contract, verified.Checks, ""); err != nil {
			verified.Notes = append(verified.Notes, err.Error())
		}
	}
	verified.Passed = !slices.ContainsFunc(verified.Checks, func(check api.CheckResult) bool { return check.Status == api.CheckFailed })
	return verified, nil
}

func modelOf(base api.Run) (Model, error) {
	var planner access.Planner
	profile, err := planner.Profile(&base)
	if err == nil && profile.Policy.ReviewerURL == "" && planner.Ceiling.Recent().Enforces() {
		err = faulty("there are no checks to run, and this machine's policy, " + ceiling.Path + ", names no model to write them; give --contract FILE")
	} else if err == nil && profile.Policy.ReviewerURL == "" {
		err = faulty("there are no checks to run; give --contract FILE, or set policy.reviewer_url in the profile so that a model writes them")
	}
	return Model{Policy: profile.Policy, Key: base.Command.Getenv(reviewer.KeyVariable)}, err
}
