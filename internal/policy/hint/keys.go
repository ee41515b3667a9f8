package hint

import (
	"regexp"

	"clawrun/internal/api"
)

// keyGrant returns the arguments of `allow key` for a variable, or "" if its name is not that of a key for an API.
func keyGrant(variable string) string {
	if preset := api.PresetOf(variable); preset != "" {
		return string(preset)
	}
	// A key that signs requests is never sent, so a placeholder cannot stand for it.
	if !regexp.MustCompile(`(?i)^\w*(KEY|TOKEN|SECRET|_PAT)$`).MatchString(variable) || regexp.MustCompile(`(?i)PRIVATE|SIGNING|^AWS_`).MatchString(variable) {
		return ""
	}
	return variable + " --host HOST"
}
