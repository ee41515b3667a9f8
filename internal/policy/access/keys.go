package access

import (
	"cmp"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/keys"
	"clawrun/internal/policy/placeholder"
	"clawrun/internal/policy/secret"
	"clawrun/sandbox/reach"
)

func keyedServices(granted grants.List) (services []reach.Service) {
	for _, key := range keys.Of(granted) {
		services = append(services, key.Services...)
	}
	return services
}

// KeySources returns where the values of a command's keys are looked for.
func (p *Plan) KeySources(request *api.Run) keys.Sources {
	return keys.Sources{Getenv: request.Trusted().Getenv, EnvFiles: p.EnvFiles, Roots: p.Sandbox.Files.Roots}
}

// offerKeys gives the command a placeholder in each key's variables, and wherever else its environment has the value.
// A whole agent keeps the variables of its own login as they are, set or not, since they decide how it logs in.
func (p *Plan) offerKeys(request *api.Run, granted grants.List, ring *keys.Ring) {
	var ownLogin []string
	if request.Agent != nil {
		ownLogin = request.Agent.Secrets
	}
	set := func(name, value string) {
		if !namedBy(ownLogin, name) {
			p.Command.Setenv(name, value)
			p.Removed = slices.DeleteFunc(p.Removed, func(removed string) bool { return removed == name })
		}
	}
	all, sources := keys.Of(granted), p.KeySources(request)
	for _, key := range all {
		values := []string{sources.Value(key), ring.Known(key).Secret}
		ring.Update(key, sources.CallersValue(key))
		for _, name := range key.Variables {
			values = append(values, strings.TrimSpace(sources.Getenv(name)))
		}
		for _, value := range slices.DeleteFunc(values, placeholder.In) {
			secret.Remember(value)
			p.replaceValue(request.Command.Env, value, Placeholder(key, key.Variables[0], sources), set)
		}
		if key.IsNPM() {
			p.offerNPMToken(key, sources)
		}
	}
	for _, key := range all {
		for _, name := range key.Variables {
			set(name, Placeholder(key, name, sources))
		}
	}
}

// Placeholder returns what a command gets in one of a key's variables.
func Placeholder(key keys.Key, name string, sources keys.Sources) string {
	if key.From != "" {
		return placeholder.For(name, key.Prefix)
	}
	return placeholder.For(name, cmp.Or(sources.Getenv(name), key.Prefix))
}

// replaceValue puts a placeholder in the place of a value. A variable that was removed comes back only if it held nothing else.
func (p *Plan) replaceValue(given []string, value, standIn string, set func(name, value string)) {
	if len(value) < secret.Shortest {
		return
	}
	for _, variable := range given {
		name, held, _ := strings.Cut(variable, "=")
		if held == value && !isNumberedGitSetting(name) && !namedBy(p.Profile.Environment.Remove, name) {
			set(name, standIn)
		} else if kept := p.Command.Getenv(name); strings.Contains(kept, value) {
			set(name, strings.ReplaceAll(kept, value, standIn))
		}
	}
}

// offerNPMToken ends the command's copy of ~/.npmrc with a placeholder for the registry, since npm reads no token from a variable.
func (p *Plan) offerNPMToken(key keys.Key, sources keys.Sources) {
	files, names := &p.Sandbox.Files, append(sources.NPMTokenSettings(key), "//"+key.Host+"/:_authToken")
	if port, local := strings.CutPrefix(key.Host, "localhost:"); local {
		names = append(names, "//127.0.0.1:"+port+"/:_authToken")
	}
	if files.Appended == nil {
		files.Appended = map[string]string{}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		files.Appended[sources.NPMFile()] += name + "=" + placeholder.For(key.Variables[0], key.Prefix) + "\n"
	}
}
