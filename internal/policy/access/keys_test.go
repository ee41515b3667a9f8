package access

import (
	"slices"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/keys"
	"clawrun/internal/policy/placeholder"
	"clawrun/sandbox/command"
)

func TestOnlyAnAgentsOwnLoginKeepsAKeysValue(t *testing.T) {
	granted := grants.List{
		{Kind: api.GrantKey, Value: "anthropic", Host: "api.anthropic.com"}, {Kind: api.GrantKey, Value: "openai", Host: "api.openai.com"},
		{Kind: api.GrantGitHub, Value: "github.com"},
	}
	given := []string{"ANTHROPIC_API_KEY=model-decoy", "GITHUB_TOKEN=ghp_git-decoy", "HEADER=Bearer ghp_git-decoy"}
	environment := func(agent *api.Agent) *command.Spec {
		made := &Plan{Command: command.Spec{Env: slices.Clone(given)}}
		made.offerKeys(&api.Run{Command: command.Spec{Env: given}, Agent: agent}, granted, &keys.Ring{})
		return &made.Command
	}
	got := environment(nil)
	if strings.Contains(strings.Join(got.Env, " "), "decoy") || !placeholder.Is(got.Getenv("OPENAI_API_KEY")) || !placeholder.In(got.Getenv("HEADER")) {
		t.Errorf("a command gets %q", got.Env)
	}
	got = environment(&api.Agent{Secrets: []string{"ANTHROPIC_*", "OPENAI_API_KEY"}})
	if got.Getenv("ANTHROPIC_API_KEY") != "model-decoy" || got.Getenv("OPENAI_API_KEY") != "" || !placeholder.Is(got.Getenv("GITHUB_TOKEN")) {
		t.Errorf("an agent gets %q", got.Env)
	}
}
