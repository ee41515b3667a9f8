package access

import (
	"clawrun/internal/policy/envfile"
	"clawrun/internal/policy/grants"
	"clawrun/profiles"
	"clawrun/sandbox/command"
)

// envFiles returns a workspace's env files. The login of a granted database is shown in them, as it is in the environment.
func envFiles(profile profiles.Profile, workspace string, granted grants.List) envfile.Set {
	if workspace == "" || len(profile.Filesystem.EnvFiles) == 0 {
		return envfile.Set{}
	}
	set := envfile.Set{Workspace: workspace, Patterns: profile.Filesystem.EnvFiles}
	if urls := databasesOf(profile, granted); len(urls) > 0 {
		set.IsLogin = func(name, value string, getenv func(string) string) bool {
			var beside command.Spec
			for _, variable := range []string{"PGHOSTADDR", "PGHOST", "PGPORT"} {
				beside.Setenv(variable, getenv(variable))
			}
			return urls.logInWith(&beside, name, value)
		}
	}
	return set
}
