package verbs

import (
	"cmp"
	"os"

	"clawrun/internal/api"
	"clawrun/internal/policy/ceiling"
	"clawrun/internal/policy/grants"
)

// underCeiling returns a function that says why the machine's ceiling forbids a grant. The daemon judges
// grants too, but outside a command it does not know the user's HOME and variables.
func underCeiling() (func(api.Grant) string, error) {
	top, err := ceiling.Load()
	return func(grant api.Grant) string { return top.Refusal(grant, os.Getenv("HOME")) }, err
}

func checkCeiling(wanted ...api.Grant) error {
	refusal, err := underCeiling()
	if err != nil {
		return err
	}
	return grants.Check(refusal, wanted)
}

func markForbidden(listed []api.Grant) {
	refusal, _ := underCeiling() // If the file is broken, the daemon has marked them all.
	for i, grant := range listed {
		listed[i].Forbidden = cmp.Or(grant.Forbidden, refusal(grant))
	}
}
