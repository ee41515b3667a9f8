package api

import "strings"

// DefaultDatabaseSize is a grant's MaxSize if it has none.
const DefaultDatabaseSize = 1 << 30

// Login says where the caller's credentials for a database are. The daemon keeps it in memory only.
type Login struct {
	// Env has HOME, PATH, and the variables that start with PG.
	Env []string
	// Password is the one in the URL that is being granted.
	Password string
}

// LoginIn returns the login that an environment holds.
func LoginIn(env []string) (login Login) {
	for _, variable := range env {
		if strings.HasPrefix(variable, "PG") || strings.HasPrefix(variable, "HOME=") || strings.HasPrefix(variable, "PATH=") {
			login.Env = append(login.Env, variable)
		}
	}
	return login
}
