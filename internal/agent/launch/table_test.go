package launch

import "testing"

func TestEveryAdaptedAgentHasARow(t *testing.T) {
	for name := range adapters {
		if len(known()[name].State) == 0 {
			t.Errorf("%s keeps no state", name)
		}
	}
	if len(known()["claude"].Secrets) == 0 {
		t.Error("claude gets no key")
	}
}
